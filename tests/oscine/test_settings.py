import pytest

from oscine.errors import OscineError
from oscine.settings import Settings, load_settings, parse_toml, toml_text


class Stage(Settings):
    feed_s: float = 2.0


class Study(Settings):
    bird: str
    stages: tuple[Stage, ...] = ()


def load(tmp_path, text):
    (tmp_path / "study.toml").write_bytes(text.encode())
    return load_settings(tmp_path / "study.toml", Study)


def test_a_windows_file_with_other_letter_case_reads_alike(tmp_path):
    study = load(tmp_path, '\ufeffBird = " 007 "\r\n[[STAGES]]\r\nFeed_s = "2.5"\r\n')
    assert study == Study(bird="007", stages=[Stage(feed_s=2.5)])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "'bird' is required"),
        ('bird = "a"\n[[stages]]\nfed_s = 1', r"stages\[1\]: unknown setting 'fed_s'.*'feed_s'"),
        ('bird = "a"\n[[stages]]\nfeed_s = nan', "finite"),
        ('bird = "a"\n[[stages]]\nfeed_s = "long"', r"stages\[1\].feed_s.*not 'long'"),
        ('bird = "a"\nBird = "b"', "given twice"),
        ('bird = "C:\\songs"', "single quotes"),
        ("bird = " + "[" * 5000, "nested too deeply"),
    ],
    ids=range(7),
)
def test_a_mistake_is_named(tmp_path, text, cause):
    with pytest.raises(OscineError, match=f"study.toml.*{cause}"):
        load(tmp_path, text)


def test_generated_files_keep_text_as_text(tmp_path):
    bird = 'a"\n[[stages]]\n#\\b'
    assert load(tmp_path, toml_text({"bird": bird})) == Study(bird=bird)


def test_changed_values_are_checked():
    assert Stage().changed(feed_s=3).feed_s == 3
    with pytest.raises(OscineError, match="feed_s"):
        Stage().changed(feed_s="long")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a." * 40_000 + "a = 1", "nested too deeply"),
        ("[" + '"a=" . ' * 40_000 + "a]", "nested too deeply"),
        ("x = {" + "'#'." * 40_000 + "a = 1}", "nested too deeply"),
        ("".join(f"k{n}.a.b.c.d = 1\n" for n in range(30_000)), "too many keys"),
        ("x = " + "9" * 5000, "thousands of digits"),
    ],
    ids=["dotted", "header", "inline", "many", "digits"],
)
def test_toml_that_would_exhaust_the_parser_is_refused(text, cause):
    with pytest.raises(OscineError, match=cause):
        parse_toml(text, "a.toml")


def test_dots_in_text_comments_and_numbers_are_no_keys():
    dots = "a." * 50
    text = f"# it's {dots}\na = \"\\\"{dots}\"\nb = '''\n'{dots}''''\nc = [{'0.5, ' * 50}]\n"
    assert parse_toml(text, "a.toml") == {"a": f'"{dots}', "b": f"'{dots}'", "c": [0.5] * 50}


def test_a_huge_integer_is_refused_by_name():
    class Sizes(Settings):
        length_s: float = 1.0
        counts: tuple[int, ...] = ()

    for name, value in [("length_s", 10**400), ("counts", [1, 2**63])]:
        with pytest.raises(OscineError, match=f"'{name}' is far too large"):
            Sizes(**{name: value})
