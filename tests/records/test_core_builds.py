"""Other builds of the core: for Arm, under sanitizers, and on emulations of VNNI and AMX."""

import json
import os
import platform
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import nanobind
import numpy as np
import pytest

from sentcomp import SentComp
from sentcomp.records.engine import kernel_in_use, make_encoder
from sentcomp.records.framing import BodyCoder
from sentcomp.records.tokenization import tokenize
from support.commands import python
from support.core_files import write_array_file
from support.paths import RELEASED, ROOT

ARM_COMPILER, EMULATOR = "aarch64-linux-gnu-g++", "qemu-aarch64"


def needs(is_present, what):
    """CI must not pass by skipping."""
    if not is_present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def build(folder, flags, **settings):
    path = f"{sysconfig.get_path('scripts')}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {
        "PATH": path,
        "CXXFLAGS": f"{os.environ.get('CXXFLAGS', '')} {flags}",
    }
    defined = [f"-D{name}={value}" for name, value in settings.items()]
    for words in (
        ["-G", "Ninja", "-S", ROOT / "core", "-B", folder, *defined],
        ["--build", folder],
    ):
        done = subprocess.run(["cmake", *words], env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
    return folder


class Emulated:
    """An `engine.Coder`, and an encoder, that run core/tests/driver.cpp."""

    def __init__(self, *command):
        self._command = command

    def _run(self, job, lines):
        text = "".join(f"{' '.join(map(str, line))}\n" for line in lines)
        output = subprocess.check_output([*self._command, job], input=text, text=True)
        return [list(map(int, line.split())) for line in output.splitlines()]

    def read(self, codes, signs, threads):
        lines = self._run("read", [x for pair in zip(signs, codes, strict=True) for x in pair])
        return [list(zip(line[::2], line[1::2], strict=True)) or None for line in lines]

    def write(self, segments, signs, threads):
        pairs = zip(signs, map(np.ravel, segments), strict=True)
        return list(map(bytes, self._run("write", [x for pair in pairs for x in pair])))

    def encode(self, texts, is_rough):
        job = "encode-roughly" if is_rough else "encode"
        return np.array(self._run(job, texts), np.int32).view(np.float32)


def test_an_arm_build_gives_the_frozen_records_and_the_same_vectors(tmp_path):
    needs(shutil.which(ARM_COMPILER) and shutil.which(EMULATOR), f"{ARM_COMPILER} and {EMULATOR}")
    target = {"CMAKE_SYSTEM_NAME": "Linux", "CMAKE_CXX_COMPILER": ARM_COMPILER}
    programs = {"SENTCOMP_MODULE": "OFF", "SENTCOMP_DRIVER": "ON"}
    driver = build(tmp_path, "", **target, **programs, CMAKE_EXE_LINKER_FLAGS="-static") / "driver"
    for kernel, model, name in [
        ("neon-dot", "sentcomp-base", "base"),
        ("neon", RELEASED / "fine-tuned", "fine-tuned"),
        ("plain", RELEASED / "fine-tuned", "fine-tuned"),
    ]:
        codec = SentComp.from_pretrained(model)
        weights, head = codec.records.weights, codec.records.sign_bytes
        arm = Emulated(EMULATOR, driver, kernel, write_array_file(weights, tmp_path / name))
        cases = list(
            map(json.loads, (RELEASED / f"{name}-records.jsonl").read_bytes().splitlines())
        )
        texts = [case["text"] for case in cases] * 2
        records = [bytes.fromhex(case["record"]) for case in cases]
        signs = [record[:head] for record in records] + [b""] * len(cases)
        bodies = [x[head:] for x in records] + [bytes.fromhex(case["alone"]) for case in cases]
        coder = BodyCoder(arm, codec.records.speller, weights.shape.positions)
        assert coder.read(bodies, signs, int) == texts
        assert coder.write(texts[:5], signs[:5], int) == bodies[:5]
        ids = [own[: weights.shape.positions] for own in tokenize(codec.tokens.backend, texts[:5])]
        for is_rough in (False, True):
            here = make_encoder(weights, kernel_in_use(), is_rough).encode(ids, 1)
            assert np.array_equal(arm.encode(ids, is_rough), here)


def test_the_cores_tests_pass_under_sanitizers_with_vnni_and_amx_emulated(tmp_path):
    is_x86_linux = (platform.system(), platform.machine()) == ("Linux", "x86_64")
    if not is_x86_linux:
        pytest.skip("the sanitizers are set up for Linux on x86")
    needs(Path("/usr/include/simde").is_dir(), "SIMDe's headers")
    checks = "-fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all"
    built = build(
        tmp_path / "build",
        f"-O1 {checks} -D_GLIBCXX_ASSERTIONS",
        CMAKE_BUILD_TYPE="None",
        CMAKE_CXX_COMPILER="g++",
        SENTCOMP_EMULATE_VNNI="ON",
        Python_EXECUTABLE=sys.executable,
        nanobind_DIR=nanobind.cmake_dir(),
    )
    package, no_core = tmp_path / "sentcomp", shutil.ignore_patterns("*.so", "__pycache__")
    shutil.copytree(ROOT / "sentcomp", package, ignore=no_core, copy_function=os.symlink)
    shutil.copy(next(built.glob("_core*.so")), package / "records")
    # Python was not built with them, so the runtime must come first, and with it C++'s exceptions.
    preloaded = [
        subprocess.check_output(["g++", f"-print-file-name={name}"], text=True).strip()
        for name in ("libasan.so", "libstdc++.so")
    ]
    environment = {"LD_PRELOAD": " ".join(preloaded), "ASAN_OPTIONS": "detect_leaks=0"}
    script = f"""if True:
        import pytest, sys
        from sentcomp.records.engine import core
        assert core().__file__.startswith({str(package)!r})
        assert {{"amx", "vnni", "avx-vnni"}} <= set(core().kernel_names())
        options = ["--noconftest", "--capture=no", "-p", "no:cacheprovider"]
        slow = "frozen and (plain or numpy or vnni or amx) or near_the_exact"  # minutes here
        options += ["-k", f"not ({{slow}})"]
        sys.exit(pytest.main([*options, {str(ROOT / "tests/records/test_core.py")!r}]))"""
    done = python("-c", script, env=environment, cwd=tmp_path, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
