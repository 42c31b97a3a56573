import json
import re
import shutil
import subprocess
import sysconfig
import tomllib
import venv
import zipfile
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from sentcomp.runtime.extras import FULL_INSTALL_ONLY
from support.commands import Outcome, python
from support.paths import ROOT

SLOW_IMPORTS = ("datasets", "evaluate", "nltk", "matplotlib", "gradio")


def test_importing_registers_the_model_and_loads_nothing_slow(tiny_run):
    script = f"""if True:
        import sys, sentcomp
        assert not [name for name in {SLOW_IMPORTS} if name in sys.modules]
        from transformers import AutoModel
        model = AutoModel.from_pretrained({str(tiny_run)!r})
        assert type(model) is sentcomp.SentCompForReconstruction and sentcomp.SentComp
        assert all(getattr(sentcomp, name) for name in sentcomp.__all__)
        assert not [name for name in {SLOW_IMPORTS} if name in sys.modules]
        print(*sentcomp.__all__)"""
    names = """DataCollatorForReconstruction Index PaperAutoencoder SentComp SentCompConfig
    SentCompForReconstruction SentenceLM compute_metrics predicted_tokens register_design train"""
    assert python("-c", script).stdout.split() == names.split()


@pytest.mark.parametrize(
    "imports", ["transformers, sentcomp", "sentcomp, sentcomp.configuration", "sentcomp.cli"]
)
def test_the_model_is_registered_whatever_is_imported_first(imports):
    script = f"""if True:
        import pickle, sys
        sys.argv = ["sentcomp"]  # the program's name makes no difference
        import {imports}
        from transformers import AutoModel
        model = AutoModel.from_pretrained({str(ROOT / "sentcomp/pretrained/sentcomp-small")!r})
        assert type(model) is sentcomp.SentCompForReconstruction
        assert type(pickle.loads(pickle.dumps(model.config))) is sentcomp.SentCompConfig"""
    python("-c", script)


@pytest.mark.parametrize(
    "program", [["-m", "sentcomp"], [f"{sysconfig.get_path('scripts')}/sentcomp"]]
)
@pytest.mark.parametrize("arguments", [["--help"], ["train", "--help"]])
def test_help_imports_no_torch(program, arguments):
    done = python("-X", "importtime", *program, *arguments)
    assert "usage: sentcomp" in done.stdout
    assert not re.search(r"\| +(torch|transformers|numpy)$", done.stderr, re.M)


def test_a_mistyped_flag_gets_one_line(sentcomp):
    sentcomp("encode", "a.txt", "--out", "b", "--dtype", "int4").fails_with("int4", "--help")


def dependencies(folder):
    return tomllib.loads((folder / "pyproject.toml").read_text())["project"]["dependencies"]


def test_the_light_install_is_a_part_of_the_full_one_and_knows_the_rest():
    light, full = set(dependencies(ROOT / "lite")), set(dependencies(ROOT))
    names = {canonicalize_name(Requirement(x).name) for x in full - light}
    owners = metadata.packages_distributions()
    assert light < full and names == {canonicalize_name(owners[x][0]) for x in FULL_INSTALL_ONLY}


def install_from_git(folder, fragment="", **environment):
    """Build a wheel from a git URL, and install it alone. Returns its Python and site-packages."""
    source = folder / "source"
    for name in ("sentcomp", "core", "lite"):
        shutil.copytree(ROOT / name, source / name)
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, source)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for command in (["init"], ["-c", "core.compression=0", "add", "."], ["commit", "-m", "Copy"]):
        subprocess.run([*git, *command], cwd=source, check=True, capture_output=True)
    offline, url = ["--no-deps", "--no-index"], f"git+{source.as_uri()}{fragment}"
    python("-m", "pip", "wheel", *offline, "--no-build-isolation", url, cwd=folder, env=environment)
    (wheel,) = folder.glob("*.whl")
    tops = {name.split("/")[0] for name in zipfile.ZipFile(wheel).namelist()}
    assert {top for top in tops if not top.endswith(".dist-info")} == {"sentcomp"}

    shutil.rmtree(source)
    venv.create(folder / "env", symlinks=True)
    interpreter = folder / "env/bin/python"
    python("-m", "pip", "--python", interpreter, "install", *offline, wheel)
    (site,) = (folder / "env").glob("lib/*/site-packages")
    return interpreter, site


def link_with_dependencies(requirements, site):
    """Lend it just these of this environment's libraries. Returns their size in bytes."""
    waiting, found = list(map(Requirement, requirements)), {}
    for needed in waiting:
        name = canonicalize_name(needed.name)
        if name not in found and (not needed.marker or needed.marker.evaluate({"extra": ""})):
            found[name] = metadata.distribution(name)
            waiting += map(Requirement, found[name].requires or [])
    files = [file for library in found.values() for file in library.files]
    for top in {file.parts[0] for file in files} - {"..", "__pycache__"}:
        (site / top).symlink_to(Path(sysconfig.get_path("purelib"), top))
    return sum(file.locate().stat().st_size for file in files if file.locate().exists())


def test_the_light_install_builds_the_core_searches_and_says_what_else_needs(tmp_path):
    interpreter, site = install_from_git(tmp_path, "#subdirectory=lite")
    size = sum(path.stat().st_size for path in site.rglob("*"))
    size += link_with_dependencies(dependencies(ROOT / "lite"), site)
    assert size < 255e6  # pip and setuptools add about 25 MB to a new environment
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes/bread").write_text("Knead the dough. Leave it to rise.")
    (tmp_path / "notes/a.jsonl").write_text(json.dumps({"text": "The disk was full."}))
    shutil.copy(ROOT / "tests/released/base-letter.parquet", tmp_path / "notes/b.parquet")

    def run(*words):
        done = subprocess.run([interpreter, *words], cwd=tmp_path, capture_output=True, text=True)
        return Outcome(done.returncode, done.stdout, done.stderr)

    def sentcomp(command):
        return run("-m", "sentcomp", *command.split())

    assert sentcomp("index notes --out a.index").code == 0
    found = sentcomp("search a.index baking -k 1")
    assert found.out.startswith("notes/bread:1: Knead") and not found.err
    assert sentcomp("extract a.index --out back").code == 0
    others = ["train", "roundtrip Hi", "roundtrip Hi --model sentcomp-base", "bench", "lm train"]
    for command in [*others, "index notes/b.parquet --out b.index", "prepare notes --out data"]:
        sentcomp(command).fails_with("this needs", "pip install .")
    for code in ("SentComp.from_pretrained('sentcomp-base').model", "SentCompConfig", "train"):
        assert run("-c", f"import sentcomp; sentcomp.{code}").err.endswith("pip install .\n")


def test_without_a_compiler_a_git_url_still_gives_a_wheel_that_works(tmp_path, dataset_folder):
    """The new environment borrows this one's libraries, which spares downloading torch again."""
    interpreter, site = install_from_git(tmp_path, CXX="/no/such/compiler")
    assert not list(site.rglob("*.so"))
    (site / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    script = f"""if True:
        import sentcomp, sentcomp.cli
        print(sentcomp.__file__)
        sentcomp.cli.main(["roundtrip", "Zoë left."])
        base = sentcomp.SentComp.from_pretrained("sentcomp-base")
        assert base.from_bytes(base.to_bytes("The ferry left.")) == "The ferry left."
        sentcomp.cli.main("train --data {dataset_folder} --max_steps 1".split())"""
    environment = {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path / "empty-cache")}
    done = subprocess.run(
        [interpreter, "-c", script], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert done.stdout.startswith(str(site)) and "Exact" in done.stdout, done.stderr
    assert done.stderr.count("slower") == 1
    assert (tmp_path / "runs/fast/README.md").exists(), done.stderr
