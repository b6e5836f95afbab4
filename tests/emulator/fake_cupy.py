"""The few names of CuPy that `gpu_hclust.backends.cuda.driver` uses, on an emulated card."""

from types import SimpleNamespace

import numpy as np

from .arrays import DeviceArray
from .card import Kernel, Stream


class Namespace(SimpleNamespace):
    __hash__ = object.__hash__  # as a module is
    __eq__ = object.__eq__


def fake_cupy(card):
    cuda = _cuda(card)

    def raw_kernel(code, name, options=(), *, enable_cooperative_groups=False):
        return Kernel(card, code, name, enable_cooperative_groups)

    def asarray(array):
        if not hasattr(array, "__cuda_array_interface__"):
            return DeviceArray.wrap(np.array(array), cuda.Device())
        view = SimpleNamespace(__array_interface__=array.__cuda_array_interface__, owner=array)
        moved = card.homes[view.__array_interface__["data"][0]] != card.current_device
        return DeviceArray.wrap(np.array(view, copy=moved or None), cuda.Device())

    pool = Namespace(free_bytes=lambda: 0, free_all_blocks=lambda: None)
    return Namespace(
        ndarray=DeviceArray,
        asarray=asarray,
        from_dlpack=lambda array: array.__dlpack__(),
        RawKernel=raw_kernel,
        get_default_memory_pool=lambda: pool,
        cuda=cuda,
    )


def _cuda(card):
    class Device:
        def __init__(self, device=None):
            self.card, self.id = card, card.get_device() if device is None else device
            self.compute_capability = "{}{}".format(*card.capability)
            self.attributes = {"MultiProcessorCount": card.processors}
            self._outer = []

        @property
        def is_current(self):
            return self.id == card.current_device

        def __enter__(self):
            self._outer.append(card.current_device)
            card.set_device(self.id)
            return self

        def __exit__(self, *error):
            card.set_device(self._outer.pop())

    return Namespace(
        Device=Device,
        UnownedMemory=lambda ptr, size, owner, device_id: (ptr, device_id),
        MemoryPointer=lambda mem, offset: Namespace(ptr=mem[0] + offset, device=Device(mem[1])),
        Stream=lambda non_blocking: Stream(card),
        get_current_stream=lambda: card.stream,
        nvrtc=Namespace(getVersion=lambda: (13, 0)),
        runtime=Namespace(
            driverGetVersion=lambda: 13_000,
            getDeviceCount=lambda: 2,
            malloc=card.malloc,
            free=card.free,
            memGetInfo=lambda: (card.memory - card.used_bytes, card.memory),
            memsetAsync=card.memset,
            pointerGetAttributes=lambda ptr: Namespace(device=card.homes[ptr]),
        ),
    )
