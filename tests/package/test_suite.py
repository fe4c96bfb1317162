from tests.helpers import ROOT


def test_every_folder_of_tests_is_run(pytestconfig):
    """pyproject.toml lists the folders to fix their order, and pytest skips any that it omits."""
    paths = (path.relative_to(ROOT) for path in ROOT.glob("tests/**/test_*.py"))
    assert {"/".join(path.parts[:2]) for path in paths} == set(pytestconfig.getini("testpaths"))
