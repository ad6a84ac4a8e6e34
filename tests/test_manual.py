"""Execute the manual's examples, and the programs in examples/.

A page's `python` blocks run, its `pycon` blocks must print what they show, and so must the anyspv commands in its
`console` blocks. In what is shown, ... stands for anything.
"""

import doctest
import re
import runpy
import shlex

import pytest
from support.cli import run_cli
from support.examples import EXAMPLES
from support.outside import ROOT, compile_opencl

import anyspv

PAGES = [
    "docs/api.md",
    "docs/checked.md",
    "docs/cpu.md",
    "docs/cuda.md",
    "docs/dask.md",
    "docs/tutorial.md",
]


@pytest.fixture(autouse=True)
def checkout(tmp_path, monkeypatch):
    """A folder that looks like the checkout, and takes whatever an example writes."""
    for name in "examples", "benchmarks":
        (tmp_path / name).symlink_to(ROOT / name)
    monkeypatch.chdir(tmp_path)


def run_session(text, names):
    test = doctest.DocTestParser().get_doctest(text, names, "the manual", None, 0)
    assert not doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(test, clear_globs=False).failed
    names.update(test.globs)


def run_commands(text, names):
    for command, shown in re.findall(r"^\$ anyspv (.*)\n((?:[^$].*\n)*)", text, re.MULTILINE):
        done = run_cli(*shlex.split(command))
        assert doctest.OutputChecker().check_output(shown, done.out + done.err, doctest.ELLIPSIS), done


RUNNERS = {"python": exec, "pycon": run_session, "console": run_commands}


@pytest.mark.parametrize("page", PAGES)
def test_page(page):
    text, names = (ROOT / page).read_text(), {}
    if "dask.array" in text:
        pytest.importorskip("dask.array")
    blocks = re.findall(rf"^```({'|'.join(RUNNERS)})\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
    assert blocks
    for language, block in blocks:
        RUNNERS[language](block, names)


def test_saxpy_example(capsys):
    runpy.run_path(EXAMPLES / "saxpy.py")
    assert "cpu: [1. 3. 5. 7.]" in capsys.readouterr().out


@pytest.mark.parametrize("source", sorted(EXAMPLES.glob("*.cl")), ids=lambda path: path.stem)
def test_module_matches_its_source(source):
    fresh = anyspv.load(compile_opencl(source.read_text(), "-fno-discard-value-names"))
    assert repr(fresh.kernels) == repr(anyspv.load(source.with_suffix(".spv")).kernels), "run examples/compile.sh"
