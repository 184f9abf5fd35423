import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent))  # for `oracle`

from hypothesis import HealthCheck, settings

# Seeded and quick. The first example may have to wait for the compiler.
settings.register_profile(
    "quick",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("quick")
