"""Translate the scalar PTX that numba.cuda produces into CUDA C++, which the emulator then runs.

So what is tested is the compiler's real output, parameter layout and rounding included. Every
register becomes 64 raw bits. An instruction that is not covered raises NotImplementedError.
"""

import re

_TYPES = {"f32": "float", "f64": "double", "pred": "bool"}
for _bits, _name in ((8, "char"), (16, "short"), (32, "int"), (64, "long long")):
    _TYPES[f"s{_bits}"] = f"signed {_name}"
    _TYPES[f"u{_bits}"] = _TYPES[f"b{_bits}"] = f"unsigned {_name}"

_OPERATIONS = {
    "mov": "{0}",
    "cvta": "{0}",
    "add": "{0} + {1}",
    "sub": "{0} - {1}",
    "mul": "{0} * {1}",
    "mad": "{0} * {1} + {2}",
    "div": "{0} / {1}",
    "rem": "{0} % {1}",
    "fma": "fma({0}, {1}, {2})",
    "neg": "-{0}",
    "abs": "{0} <= 0 ? 0 - {0} : {0}",
    "min": "{1} < {0} || {0} != {0} ? {1} : {0}",
    "max": "{1} > {0} || {0} != {0} ? {1} : {0}",
    "sqrt": "sqrt({0})",
    "rcp": "1 / {0}",
    "and": "{0} & {1}",
    "or": "{0} | {1}",
    "xor": "{0} ^ {1}",
    "shl": "{0} << unsigned({1})",
    "shr": "{0} >> unsigned({1})",
}
_RELATIONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_ROUNDINGS = {"rzi": "trunc", "rni": "rint", "rmi": "floor", "rpi": "ceil"}
_SPECIAL = {"tid": "threadIdx", "ntid": "blockDim", "ctaid": "blockIdx", "nctaid": "gridDim"}
_FUNCTION = re.compile(r"(?sm)\.(entry|func)\s+(?:\([^)]*\)\s*)?(\w+)\s*\(([^)]*)\)\s*\{(.*?)^\}")
_ARRAY = re.compile(r"\.(const|global|local) \.align \d+ \.b8\s+([\w$]+)\[(\d+)\]( = \{.*?\})?;")
_PRELUDE = """
typedef unsigned long long Bits;
template <class T> T as(Bits bits) { T v; __builtin_memcpy(&v, &bits, sizeof v); return v; }
template <class T> Bits raw(T v) { Bits b = 0; __builtin_memcpy(&b, &v, sizeof v); return b; }
"""


def to_cuda(ptx, listed):
    """The entry point becomes the kernel `band`."""
    ptx = re.sub(r"//.*", "", ptx)
    parts = [_PRELUDE, *_arrays(_FUNCTION.sub("", ptx))]
    functions = sorted(_FUNCTION.findall(ptx), key=lambda function: function[0] == "entry")
    for kind, name, parameters, body in functions:
        typed = re.findall(r"\.param \.(\w+)[^,]*?(\w+)\s*(?:,|$)", parameters)
        assert all(type_ in ("u64", "b64") for type_, _ in typed)
        names = [parameter for _, parameter in typed]
        if kind == "entry":
            signature = ", ".join(f"Bits {parameter}" for parameter in names)
            parts.append(f"Bits entry({signature}) {{ {_body(body)} }}")
            parts.append(_kernel(len(names), listed))
        else:
            parts.append(
                f"Bits {name}({', '.join(f'Bits {p}' for p in names)}) {{ {_body(body)} }}"
            )
    return "\n".join(parts)


def _kernel(count, listed):
    """PTX does not tell pointers from integers, so the types are those that `Binary` documents."""
    types = ["double*"] * 2 + ["long long"] * 3 + ["int*" if listed else "long long", "double*"]
    assert count == len(types)
    parameters = ", ".join(f"{type_} p{k}" for k, type_ in enumerate(types))
    values = ", ".join(f"Bits(p{k})" for k in range(count))
    return f"__global__ void band({parameters}) {{ entry({values}); }}"


def _arrays(text):
    for _, name, size, cells in _ARRAY.findall(text):
        yield f"alignas(16) unsigned char {name}_cells[{size}]{cells};"
        yield f"Bits {name} = Bits({name}_cells);"


def _body(text):
    names = set(re.findall(r"%\w+\b(?!\.)|\b(?:param|retval)\d+", text)) | {"func_retval0"}
    lines = [f"Bits {', '.join(name.replace('%', 'r_') + ' = 0' for name in sorted(names))};"]
    lines += _arrays(text)
    text = re.sub(r"^\s*[{}]\s*$", "", text, flags=re.M)
    for statement in re.sub(r"^(\$\w+:)", r"\1;", text, flags=re.M).split(";"):
        statement = " ".join(statement.split())
        if statement.endswith(":"):
            lines.append(f"{statement};")
        elif statement and not statement.startswith("."):
            negated, guard, rest = re.fullmatch(r"(?:@(!?)(\S+) )?(.*)", statement).groups()
            condition = f"if ({negated}{_bits_of(guard)}) " if guard else ""
            lines.append(f"{condition}{{ {_instruction(rest)}; }}")
    return "\n".join(lines)


def _bits_of(operand):
    if special := re.fullmatch(r"%(\w+)\.([xyz])", operand):
        return f"{_SPECIAL[special[1]]}.{special[2]}"
    if re.fullmatch(r"0[df][0-9A-F]+", operand):
        return f"0x{operand[2:]}ULL"
    return re.sub(r"^(-?\d+)$", r"\1ULL", operand.replace("%", "r_"))


def _instruction(text):
    opcode, _, rest = text.partition(" ")
    name, *modifiers = opcode.split(".")
    if name == "ret":
        return "return func_retval0"
    if name == "bra":
        return f"goto {rest}"
    if name == "call":
        result, callee, arguments = re.fullmatch(r"\((\w+)\), (\w+), \((.*)\)", rest).groups()
        return f"{result} = {callee}({arguments})"
    target, *sources = re.findall(r"\{.*?\}|[^, ]+", rest)
    if name in ("ld", "st"):
        return _access(name, modifiers, target, sources[0])
    if target.startswith("{"):
        low, high = map(_bits_of, re.findall(r"%\w+", target))
        return f"{low} = unsigned({_bits_of(sources[0])}), {high} = {_bits_of(sources[0])} >> 32"
    return f"{_bits_of(target)} = {_result(name, modifiers, sources)}"


def _access(name, modifiers, target, source):
    address, register = (source, target) if name == "ld" else (target, source)
    base, _, offset = address.strip("[]").partition("+")
    if "param" in modifiers:
        return (
            f"{_bits_of(register)} = {base}" if name == "ld" else f"{base} = {_bits_of(register)}"
        )
    type_ = _TYPES[modifiers[-1]]
    cell = f"*({type_}*)({_bits_of(base)} + {offset or 0})"
    if name == "st":
        return f"{cell} = as<{type_}>({_bits_of(register)})"
    return f"{_bits_of(register)} = {'raw' if modifiers[-1][0] == 'f' else 'Bits'}({cell})"


def _result(name, modifiers, sources):
    if sources[0].startswith("{"):
        low, high = map(_bits_of, re.findall(r"[%\w]+", sources[0]))
        return f"unsigned({low}) | Bits({high}) << 32"
    kind = modifiers[-1]
    if kind == "pred":  # true is written as -1
        values = [f"({_bits_of(source)} != 0)" for source in sources]
        return f"!{values[0]}" if name == "not" else _OPERATIONS[name].format(*values)
    if name == "selp":
        return "{2} ? {0} : {1}".format(*map(_bits_of, sources))
    if name in ("add", "sub", "neg") or (name != "setp" and "lo" in modifiers):
        kind = kind.replace("s", "u")  # these wrap around
    values = [f"as<{_TYPES[kind]}>({_bits_of(source)})" for source in sources]
    if name == "setp":
        return _comparison(modifiers[0], *values)
    if name == "cvt":
        rounding = _ROUNDINGS.get(modifiers[0])
        value = f"__builtin_{rounding}({values[0]})" if rounding else values[0]
        return f"raw(({_TYPES[modifiers[-2]]}){value})"
    if "wide" in modifiers:
        kind = kind[0] + str(2 * int(kind[1:]))
        values = [f"({_TYPES[kind]}){value}" for value in values[:2]] + list(
            map(_bits_of, sources[2:])
        )
    if (name not in _OPERATIONS and name != "not") or "hi" in modifiers:
        raise NotImplementedError(f"PTX instruction {name}.{'.'.join(modifiers)}")
    value = f"~{values[0]}" if name == "not" else _OPERATIONS[name].format(*values)
    return f"raw(({_TYPES[kind]})({value}))"


def _comparison(relation, a, b):
    unordered = f"({a} != {a} || {b} != {b})"
    if relation in ("nan", "num"):
        return unordered if relation == "nan" else f"!{unordered}"
    holds = f"{a} {_RELATIONS[relation[:2]]} {b}"
    return f"{unordered} || {holds}" if relation.endswith("u") else f"!{unordered} && {holds}"
