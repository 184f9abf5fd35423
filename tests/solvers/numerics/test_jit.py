"""Where compiled code is kept."""

import numba

from marginbench.solvers.numerics import jit


def test_two_versions_of_numba_do_not_evict_each_other(tmp_path, monkeypatch):
    def is_found_by(version):
        monkeypatch.setattr(numba, "__version__", version)
        monkeypatch.setattr(jit, "_FOLDER", jit._cache_folder())
        double = jit.compiled(twice)
        assert double(2) == 4
        return bool(double.stats.cache_hits)

    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    assert [is_found_by(version) for version in "1212"] == [False, False, True, True]


def twice(x):
    return 2 * x
