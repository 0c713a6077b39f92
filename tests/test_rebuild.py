"""scripts/rebuild.py, with the build scripts replaced by ones that log their arguments."""

import sys
from pathlib import Path

import pytest

from scripts import rebuild

SCRIPTS = Path(rebuild.__file__).parent


@pytest.fixture
def run_rebuild(tmp_path, monkeypatch):
    """Return a function that runs the command, and returns its exit code and the scripts' log."""
    (tmp_path / "scripts").mkdir()
    (tmp_path / "scripts/__init__.py").touch()
    (tmp_path / "log").touch()
    for name in ("fetch_data", "build_models", "build_barriers", "draw_errors"):
        (tmp_path / f"scripts/{name}.py").write_text(
            "import sys\n"
            f"with open('log', 'a') as log: print('{name}', *sys.argv[1:], file=log)\n"
            f"sys.exit({3 if name == 'build_barriers' else 0})\n"
        )
    monkeypatch.setattr(rebuild, "ROOT", tmp_path)

    def run_command(*arguments):
        monkeypatch.setattr(sys, "argv", ["rebuild", *arguments])
        try:
            exit_code = rebuild.main()
        except SystemExit as error:
            exit_code = error.code
        return exit_code, (tmp_path / "log").read_text().splitlines()

    return run_command


def test_named_steps_run_once_in_build_order(run_rebuild):
    expected = ["fetch_data", "build_models --jobs 2", "draw_errors"]
    assert run_rebuild("figure", "--jobs", "2", "models", "fetch", "figure") == (None, expected)


def test_a_failed_step_stops_the_build_and_names_the_remaining_steps(run_rebuild):
    message, log = run_rebuild("fetch", "barriers", "figure")
    assert log == ["fetch_data", "build_barriers"]
    assert "exit status 3" in message
    assert message.endswith("scripts.rebuild barriers figure")


def test_an_unknown_step_runs_nothing(run_rebuild, capsys):
    assert run_rebuild("fetch", "modles") == (2, [])
    assert "'modles'" in capsys.readouterr().err


def test_list_runs_nothing(run_rebuild, capsys):
    assert run_rebuild("--list") == (None, [])
    assert capsys.readouterr().out.startswith("fetch ")


def test_the_default_steps_fetch_first_and_repeat_no_committed_calculation():
    commands = [rebuild.STEPS[name].command for name in rebuild.select_steps([])]
    assert commands[0] == "fetch_data"
    assert not any(command.startswith("compute_") for command in commands)


def test_every_build_script_is_a_step():
    build_scripts = {path.stem for path in SCRIPTS.glob("build_*.py")} - {"build_api_reference"}
    assert build_scripts <= {step.command for step in rebuild.STEPS.values()}


def test_each_step_names_a_script():
    module_names = {step.command.split()[0] for step in rebuild.STEPS.values()}
    assert module_names <= {path.stem for path in SCRIPTS.glob("*.py")}
