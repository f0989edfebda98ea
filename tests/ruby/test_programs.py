"""Ruby programs, run on the installed package with each Ruby in `RUBIES`, or that on the PATH."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tensorstream_jax._cli.main import main

pytestmark = pytest.mark.second_process

HERE = Path(__file__).parent
EXAMPLES = sorted((HERE.parents[1] / "examples" / "ruby").glob("*.rb"))
TENSORSTREAM = [sys.executable, "-P", "-m", "tensorstream_jax", "ruby"]
RUBIES = os.environ.get("RUBIES", shutil.which("ruby") or "").split(os.pathsep)


@pytest.fixture(params=list(filter(None, RUBIES)))
def ruby(request, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(Path(request.param).absolute().parent), prepend=os.pathsep)
    monkeypatch.chdir(tmp_path)


def output_of(*command, status=0):
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == status, done.stdout + done.stderr
    assert "lib/tensor_stream" not in done.stderr
    return done.stdout


@pytest.mark.parametrize(
    "suite", ["spelling", "values", pytest.param("process", marks=pytest.mark.slow)]
)
def test_rubys_own_tests(ruby, suite):
    printed = output_of(*TENSORSTREAM, "-w", HERE / f"{suite}_test.rb", "--seed", "1")
    assert "assertions, 0 failures, 0 errors, 0 skips" in printed


@pytest.mark.slow
@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)
def test_example(ruby, example):
    """Each raises unless it has learned."""
    assert output_of(*TENSORSTREAM, example, "model")


@pytest.mark.slow
def test_arguments_prints_and_the_exit_status_are_the_scripts(ruby):
    script = 'require "tensor_stream"; p ARGV; 1.t.print!("k").eval; puts "end"; exit 3'
    printed = output_of(*TENSORSTREAM, "-e", script, "--", "--lib", "-h", status=3)
    assert printed == '["--lib", "-h"]\nk 1\nend\n'


@pytest.mark.slow
def test_the_folder_on_rubylib_wins_over_a_bundled_gem_and_finds_its_python(ruby, monkeypatch):
    library = output_of(*TENSORSTREAM, "--lib").strip()
    if not library.startswith(sys.prefix):
        pytest.skip("needs the package to be installed from a wheel")
    Path("gem/lib").mkdir(parents=True)
    Path("gem/lib/tensor_stream.rb").write_text("abort 'this is the gem'")
    Path("Gemfile").write_text('gem "tensor_stream", "1.0.9", path: "gem"')
    monkeypatch.setenv("RUBYLIB", library)
    monkeypatch.setenv("PATH", os.environ["PATH"].replace(str(Path(sys.executable).parent), ""))
    script = 'require "bundler/setup"; require "tensor_stream"; p (1.1.t * 2).eval'
    assert output_of("ruby", "-e", script) == "2.2\n"


@pytest.mark.slow
@pytest.mark.parametrize("page", ["docs/ruby.md", "docs/porting.md"])
def test_the_manuals_ruby_runs(ruby, page):
    blocks = (HERE.parents[1] / page).read_text(encoding="utf-8").split("```ruby\n")[1:]
    Path("manual.rb").write_text("".join(block.partition("```")[0] for block in blocks))
    assert output_of(*TENSORSTREAM, "manual.rb")


def test_a_missing_ruby_is_named_with_the_cure(monkeypatch, capsys):
    monkeypatch.setenv("PATH", "")
    assert main(["ruby", "train.rb"]) == 1
    assert "install Ruby 2.6 or later" in capsys.readouterr().err
