import pytest

import gpu_hclust as gh


@pytest.fixture(autouse=True)
def on_the_cpu():
    with gh.config_context(backend="cpu"):
        yield
