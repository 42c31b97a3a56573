import re
import shutil
import subprocess
import sysconfig
import venv
import zipfile

import pytest
from conftest import ROOT, python

SLOW_IMPORTS = ("datasets", "evaluate", "nltk", "matplotlib", "gradio")


def test_importing_registers_the_model_and_loads_nothing_slow(tiny_run):
    script = f"""if True:
        import sys, sentcomp
        assert not [name for name in {SLOW_IMPORTS} if name in sys.modules]
        from transformers import AutoModel
        model = AutoModel.from_pretrained({str(tiny_run)!r})
        assert type(model) is sentcomp.SentCompForReconstruction and sentcomp.SentComp
        assert not [name for name in {SLOW_IMPORTS} if name in sys.modules]
        print(sentcomp.__all__)"""
    assert (
        python("-c", script).stdout
        == "['Index', 'SentComp', 'SentCompConfig', 'SentCompForReconstruction', 'train']\n"
    )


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
        assert type(model) is sentcomp.modeling_sentcomp.SentCompForReconstruction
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


def test_a_git_url_builds_a_wheel_that_works_outside_the_checkout(tmp_path, dataset_folder):
    """The new environment borrows this one's libraries, which spares downloading torch again."""
    source = tmp_path / "source"
    shutil.copytree(ROOT / "sentcomp", source / "sentcomp")
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, source)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for command in (["init"], ["add", "."], [*identity, "commit", "-m", "Snapshot"]):
        subprocess.run(["git", *command], cwd=source, check=True, capture_output=True)
    offline = ["--no-deps", "--no-index"]
    python(
        "-m",
        "pip",
        "wheel",
        *offline,
        "--no-build-isolation",
        f"git+{source.as_uri()}",
        cwd=tmp_path,
    )
    (wheel,) = tmp_path.glob("*.whl")
    tops = {name.split("/")[0] for name in zipfile.ZipFile(wheel).namelist()}
    assert {top for top in tops if not top.endswith(".dist-info")} == {"sentcomp"}

    shutil.rmtree(source)
    venv.create(tmp_path / "env", symlinks=True)
    interpreter = tmp_path / "env/bin/python"
    python("-m", "pip", "--python", interpreter, "install", *offline, wheel)
    (site,) = (tmp_path / "env").glob("lib/*/site-packages")
    (site / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    script = f"""if True:
        import sentcomp, sentcomp.cli
        print(sentcomp.__file__)
        sentcomp.cli.main(["roundtrip", "Zoë left."])
        sentcomp.cli.main("train --data {dataset_folder} --max_steps 1".split())"""
    environment = {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path / "empty-cache")}
    done = subprocess.run(
        [interpreter, "-c", script], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert done.stdout.startswith(str(site)) and "Exact" in done.stdout, done.stderr
    assert (tmp_path / "runs/fast/README.md").exists(), done.stderr
