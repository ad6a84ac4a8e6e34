"""Execute the manual's examples and the programs in examples/, and check that the manual is whole.

A page's `python` blocks run, its `pycon` blocks must print what they show, and so must the commands in its
`console` blocks. In what is shown, ... stands for anything.
"""

import doctest
import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
import typer
from support.cli import run_cli
from support.examples import EXAMPLES
from support.outside import ROOT, compile_opencl

import anyspv
from anyspv.cli.application import application

PAGES = {
    page.relative_to(ROOT).as_posix(): page.read_text(encoding="utf-8")
    for page in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
}
NEEDS = {
    "docs/dask.md": lambda: pytest.importorskip("dask.array"),
}
COMMANDS = typer.main.get_command(application()).commands


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    """A folder that looks like the checkout, and takes whatever an example writes."""
    for name in "examples", "benchmarks":
        shutil.copytree(ROOT / name, tmp_path / name)
    monkeypatch.chdir(tmp_path)


def run_session(text, names):
    test = doctest.DocTestParser().get_doctest(text, names, "the manual", None, 0)
    assert not doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(test, clear_globs=False).failed
    names.update(test.globs)


def run_commands(text, names):
    for command, shown in re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", text, re.MULTILINE):
        match shlex.split(command, comments=True):
            case ["cd", folder]:
                os.chdir(folder)
            case ["anyspv", *arguments, ">", path]:
                Path(path).write_bytes(run_cli(*arguments).data)
            case ["anyspv", *arguments]:
                done, flags = run_cli(*arguments), doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
                assert done.status == 0, done
                assert doctest.OutputChecker().check_output(shown, done.out + done.err, flags), done
            case _:
                pytest.fail(f"cannot run {command!r}; put it in an sh block")


RUNNERS = {"python": exec, "pycon": run_session, "console": run_commands}
BLOCK = re.compile(rf"^```({'|'.join(RUNNERS)})\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", [page for page, text in PAGES.items() if BLOCK.search(text)])
def test_examples_on_page(page, checkout):
    if page in NEEDS:
        NEEDS[page]()
    names = {}
    for language, block in BLOCK.findall(PAGES[page]):
        RUNNERS[language](block, names)


def prose(page):
    return re.sub(r"```.*?```", "", PAGES[page], flags=re.DOTALL)


def links(page):
    """Each link within the project, as a path from its root and an anchor."""
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", re.sub("`[^`]*`", "", prose(page))):
        yield os.path.relpath((ROOT / page).parent / path, ROOT) if path else page, anchor


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES)
def test_links_resolve(page):
    assert [path for path, _ in links(page) if not (ROOT / path).exists()] == []
    assert [(path, anchor) for path, anchor in links(page) if anchor and anchor not in anchors(path)] == []


def test_every_page_is_linked_from_another():
    assert set(PAGES) - {path for page in PAGES for path, _ in links(page) if path != page} <= {"README.md"}


@pytest.mark.parametrize("name", COMMANDS)
def test_every_option_is_in_the_reference(name):
    (section,) = re.findall(rf"^## {name}\n(.*?)(?=^## |\Z)", PAGES["docs/cli.md"], re.MULTILINE | re.DOTALL)
    words = set(re.findall(r"-[\w-]+", section))
    options = [each.opts for each in COMMANDS[name].params if each.param_type_name == "option"]
    assert [spellings for spellings in options if words.isdisjoint(spellings)] == []


def test_every_setting_and_public_name_is_in_the_reference():
    source = "".join(path.read_text(encoding="utf-8") for path in Path(anyspv.__file__).parent.rglob("*.py"))
    names = {*re.findall(r'"(ANYSPV_[A-Z_]+)"', source), *anyspv.__all__} - {"__version__"}
    assert names - set(re.findall(r"\w+", PAGES["docs/api.md"])) == set()


def test_swirl_example(capsys):
    runpy.run_path(EXAMPLES / "swirl.py")
    assert capsys.readouterr().out == "76% of the pixels changed\n"


def test_saxpy_example(capsys):
    runpy.run_path(EXAMPLES / "saxpy.py")
    assert "cpu: [1. 3. 5. 7.]" in capsys.readouterr().out


@pytest.mark.parametrize("source", sorted(EXAMPLES.glob("*.cl")), ids=lambda path: path.stem)
def test_module_matches_its_source(source):
    fresh = anyspv.load(compile_opencl(source.read_text(), "-fno-discard-value-names"))
    assert repr(fresh.kernels) == repr(anyspv.load(source.with_suffix(".spv")).kernels), "run examples/compile.sh"


def test_the_example_rule_works_when_pasted(tmp_path):
    (example,) = re.findall(r"```py\n(.*?)^ *```", PAGES["CONTRIBUTING.md"], re.MULTILINE | re.DOTALL)
    package = shutil.copytree(Path(anyspv.__file__).parent, tmp_path / "anyspv")
    with (package / "transforms/retarget/rules/integers.py").open("a") as file:
        file.write(f"\n\n{textwrap.dedent(example)}")
    script = """
import numpy as np
from support.fitting import assert_computes, uses
a, b = np.uint32([[3, 0x12345678], [0x10005, 0xFFFFFFFF]])
declared = uses("IntegerFunctions2INTEL", "SPV_INTEL_shader_integer_functions2")
assert_computes(a * (b & 0xFFFF), "%r = OpUMul32x16INTEL %int %a %b", (a, b), "short-product", **declared)
"""
    paths = os.pathsep.join(map(str, [tmp_path, ROOT / "tests"]))
    subprocess.run([sys.executable, "-c", script], env=os.environ | {"PYTHONPATH": paths}, check=True)


@pytest.mark.parametrize("page", ["CONTRIBUTING.md", "docs/architecture.md", "docs/kernel-ir.md"])
def test_the_source_files_named_exist(page):
    named = re.findall(r"`((?:[a-z_]+/)+(?:[a-z_]+\.(?:py|sh))?)`", PAGES[page])
    assert named
    assert [path for path in named if not any((top / path).exists() for top in (ROOT, ROOT / "src/anyspv"))] == []
