"""What all commands share, through `as` and `dis`."""

import os
import subprocess
import sys

import pytest
from support.cli import run_cli
from support.kernels import kernel, kernel_text

from anyspv.cli import shared
from anyspv.cli.application import application

SHADER = b'OpCapability Shader\nOpMemoryModel Logical GLSL450\nOpEntryPoint Vertex %main "main"\n'


@pytest.mark.parametrize("name", [command.name for command in application().registered_commands])
def test_help_shows_an_example(name):
    done = run_cli(name, "--help")
    assert done.status == 0
    assert "Example" in done.out


@pytest.mark.parametrize("text", [kernel_text().encode(), SHADER], ids=["kernel", "invalid-shader"])
def test_as_and_dis_through_files_and_pipes(text, tmp_path):
    assert run_cli("as", "-", "-o", tmp_path / "k.spv", "--spirv-version", "1.3", stdin=text).status == 0
    listing = run_cli("dis", tmp_path / "k.spv", "--raw-id").data
    assert b"; Version: 1.3" in listing
    assert run_cli("as", "-", "-o", "-", stdin=listing).data == (tmp_path / "k.spv").read_bytes()


@pytest.mark.parametrize(
    ("arguments", "stdin", "status", "message"),
    [
        pytest.param(["frobnicate"], b"", 2, "No such command", id="unknown-command"),
        pytest.param(["as", "-"], b"", 2, "--output", id="no-output"),
        pytest.param(["as", "-", "-o", "-", "--spirv-version", "2"], SHADER, 2, "1.0 to 1.6", id="bad-version"),
        pytest.param(["as", "-", "-o", "-"], bytes(kernel()), 1, "not assembly text", id="already-binary"),
        pytest.param(["as", "-", "-o", "no/such/folder"], SHADER, 1, "cannot write", id="unwritable"),
        pytest.param(["dis", "no such file"], b"", 1, "cannot read", id="missing"),
        pytest.param(["dis", "-"], b"", 1, "<stdin>", id="empty"),
        pytest.param(["info", "-"], SHADER, 1, "graphics shader", id="shader"),
    ],
)
def test_failure(arguments, stdin, status, message):
    done = run_cli(*arguments, stdin=stdin)
    assert (done.status, done.data) == (status, b"")
    assert message in done.err


def test_a_failure_leaves_the_old_output_whole(tmp_path):
    (tmp_path / "k.spv").write_bytes(b"old")
    assert run_cli("as", "-", "-o", tmp_path / "k.spv", stdin=b"OpNonsense").status == 1
    assert [(path.name, path.read_bytes()) for path in tmp_path.iterdir()] == [("k.spv", b"old")]


@pytest.mark.parametrize(
    "line",
    [
        "as k.spvasm -o k.spvasm",
        "dis k.spv -o ./k.spv",
        "dis k.spv -o alias",
        "translate k.spv -o alias",
        "compile k.spv --for vulkan -o k.spv",
        "compile k.spv --for vulkan -o new --layout k.spv",
        "compile k.spv --for vulkan -o new --layout new",
        "retarget k.spvasm -o k.spvasm",
        "retarget k.spv --env env.json -o env.json",
        "specialize k.spvasm -o k.spvasm",
        "link k.spvasm -o k.spvasm",
        "retarget k.spv -o new.ll",
        "retarget k.spv -o new/",
    ],
)
def test_a_slip_in_the_output_changes_no_file(line, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = {
        "k.spv": bytes(kernel()),
        "k.spvasm": kernel_text().encode(),
        "env.json": run_cli("env", "all", "--json").data,
    }
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    (tmp_path / "alias").symlink_to("k.spv")
    done = run_cli(*line.split())
    assert done.status == 2
    assert "the output" in done.err
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir() if not path.is_symlink()} == files


@pytest.mark.parametrize("command", ["link", "retarget", "specialize"])
def test_a_module_is_rewritten_in_place_or_as_text(command, tmp_path):
    binary, text = tmp_path / "k.spv", tmp_path / "k.spvasm"
    binary.write_bytes(bytes(kernel()))
    assert run_cli(command, binary, "-o", text).status == run_cli(command, binary, "-o", binary).status == 0
    assert text.read_bytes() == run_cli("dis", binary).data


def test_ctrl_c(monkeypatch):
    def interrupted(path):
        raise KeyboardInterrupt

    monkeypatch.setattr(shared, "read_input", interrupted)
    assert run_cli("dis", "-").status == 130


def test_a_terminal_gets_no_binary_and_no_control_codes(monkeypatch, capsysbinary):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    shared.write_output("-", "a\x1b[2J\n")
    assert capsysbinary.readouterr().out == b"a\\x1b[2J\n"
    with pytest.raises(shared.ArgumentError, match="terminal"):
        shared.write_output("-", b"\3\2")


@pytest.mark.parametrize("command", ["dis", "info"])
def test_a_closed_pipe_ends_quietly(command):
    reader, writer = os.pipe()
    os.close(reader)
    arguments = [sys.executable, "-m", "anyspv", command, "-"]
    done = subprocess.run(arguments, input=bytes(kernel()), stdout=writer, stderr=subprocess.PIPE, check=False)
    os.close(writer)
    assert (done.returncode, done.stderr) == (1, b"")
