import pytest

from tests.manual.tutorials import TUTORIALS, follow_tutorial


@pytest.mark.parametrize("page", TUTORIALS)
def test_a_tutorial_works_word_for_word_and_prints_what_it_shows(page, tmp_path):
    follow_tutorial(page, tmp_path)
    assert list(tmp_path.rglob("report.html"))
