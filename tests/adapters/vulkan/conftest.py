import gc
import shutil

import pytest
from support.outside import spirv_val

from anyspv.codegen.vulkan import shader


@pytest.fixture(autouse=True)
def validated(capfd, monkeypatch):
    """Fail a test if the validation layer speaks during it, or spirv-val refuses one of its shaders."""
    write_shader = shader.write_shader

    def write_and_validate(*arguments):
        code = write_shader(*arguments)
        if shutil.which("spirv-val"):
            spirv_val(code, "vulkan1.2")
        return code

    monkeypatch.setattr(shader, "write_shader", write_and_validate)
    yield
    gc.collect(0)
    assert capfd.readouterr().out == ""
