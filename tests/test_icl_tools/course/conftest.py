import pytest


@pytest.fixture(scope="session")
def week(tmp_path_factory):
    """The folder that `icl assignment NAME` writes. Each is made once."""
    from icl_tools.course import assignments
    from icl_tools.course.handout import generate

    def folder(name):
        out = tmp_path_factory.getbasetemp() / f"week-{name}"
        if not out.exists():
            generate(assignments.find(name), out)
        return out

    return folder
