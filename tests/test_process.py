import os
import signal
import subprocess
import sys

import pytest

import anyspv
from anyspv import process


def run(code, time_limit=60, **options):
    return process.call(eval, code, {}, what="the compiler", time_limit=time_limit, **options)


def test_output_does_not_disturb_the_result():
    assert run("__import__('os').write(1, b'noise') and bytes(1 << 20)") == bytes(1 << 20)


@pytest.mark.parametrize(
    ("ending", "message"),
    [
        pytest.param("os.abort()", r"crashed \(Abort", id="crash"),
        pytest.param("os._exit(10)", "status 10", id="exit"),
        pytest.param("os._exit(0)", "status 0", id="exit-that-looks-fine"),
        pytest.param("1 / 0", "ZeroDivisionError", id="exception"),
    ],
)
def test_death_is_an_error_with_the_output(ending, message):
    with pytest.raises(anyspv.DeviceError, match=message) as caught:
        run(f"(os := __import__('os')).write(1, b'last words') and {ending}")
    assert "last words" in str(caught.value)


def test_hang_is_ended():
    with pytest.raises(anyspv.UnsupportedError, match=r"the compiler did not finish within 0\.3 s"):
        run("__import__('time').sleep(60)", time_limit=0.3, error=anyspv.UnsupportedError)


def test_anyspv_error_comes_through():
    with pytest.raises(anyspv.InvalidModuleError):
        run("__import__('anyspv').load(b'')")


def test_kept_worker_is_reused_and_replaced():
    def pid():
        return run("__import__('os').getpid()", keep="test")

    first = pid()
    assert pid() == first
    os.kill(first, signal.SIGKILL)
    assert pid() not in (first, os.getpid())


def test_kept_worker_quotes_only_the_latest_output():
    for word in "a long first word", "second":
        with pytest.raises(anyspv.InvalidModuleError) as caught:
            run(f"print({word!r}) or __import__('anyspv').load(b'')", keep="test")
        assert caught.value.cause.endswith(f"its output:\n    {word}")


def test_script_needs_no_main_guard(tmp_path):
    script = tmp_path / "script.py"
    script.write_text("from anyspv import process\nprint(process.call(abs, -3, what='abs', time_limit=60, keep='x'))")
    done = subprocess.run([sys.executable, "-X", "dev", script], capture_output=True, text=True, check=True)
    assert (done.stdout, done.stderr) == ("3\n", "")


def test_a_resident_process_may_write_to_a_closed_stream():
    script = """
import os
from anyspv.process import Process
os.close(2)
process = Process(resident=True)
print(process.call(eval, "__import__('ctypes').CDLL(None).write(2, b'noise', 5) and 7", {}, time_limit=30))
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "7\n"
