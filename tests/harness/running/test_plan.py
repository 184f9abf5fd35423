from marginbench.datasets.suite import read_suite
from marginbench.harness.running.roster import solvers_of


def test_solvers_paths_start_from_the_suites_folder(tmp_path):
    (tmp_path / "v1").mkdir()
    for name in "go.py", "v1/a.py":
        (tmp_path / name).touch()
    specs = ["smo", "old=v1/a.py:solve[k=1|2]", "pkg.mod:fit", "python go.py {data} [hard=false]"]
    (tmp_path / "s.toml").write_text(f'solvers = {specs}\nproblems = [{{generator = "xor"}}]')
    assert list(map(str, solvers_of(read_suite(tmp_path / "s.toml")))) == [
        "smo",
        f"old={tmp_path}/v1/a.py:solve[k=1]",
        f"old={tmp_path}/v1/a.py:solve[k=2]",
        "pkg.mod:fit",
        f"python {tmp_path}/go.py '{{data}}'[hard=false]",
    ]
