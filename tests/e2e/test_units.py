"""The cmocka programs of tests/unit, as built for use and under ASan and UBSan."""

import pytest

from harness import BUILD, ROOT, run

PROGRAMS = sorted(path.stem for path in (ROOT / "tests" / "unit").glob("test_*.c"))


@pytest.mark.parametrize("tree", [".", "sanitized"], ids=["plain", "sanitized"])
@pytest.mark.parametrize("name", PROGRAMS)
def test_unit(name, tree):
    run("ctest", "--test-dir", BUILD / tree, "--output-on-failure", "--no-tests=error", "-R",
        f"^{name}$", timeout=900)
