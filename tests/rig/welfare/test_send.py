import socket
import subprocess
import sys
from functools import partial

import pytest

from rig import read_status
from rig.welfare.send import AlertFailed, check_addresses, send_alert
from tests.rig.bench import Bench
from tests.rig.recipients import CHAT_LIMIT, serving_recipients
from tests.rig.support import webhook_server

LONG = " ".join(f"word{number}" for number in range(1200))


@pytest.fixture
def lab():
    with serving_recipients() as recipients:
        yield recipients


def write_addresses(folder, *lines):
    (folder / "alerts.txt").write_text("\n".join(lines))
    return folder / "alerts.txt"


@pytest.fixture
def webhook():
    with webhook_server() as url_and_posts:
        yield url_and_posts


def test_an_alert_reaches_every_address_that_works(webhook, tmp_path):
    url, posts = webhook
    urls = tmp_path / "alerts.txt"
    urls.write_text(f"\ufeff# the lab\r\n{url}/refuses\r\n\r\n  {url}/takes \r\n")
    left_out = send_alert(urls, "Oscine box B1: hopper", "It is <stuck>.")
    assert left_out.endswith("line 2 refused it or did not answer.")
    assert [(post["title"], post["message"]) for post in posts] == 2 * [
        ("Oscine box B1: hopper", "It is <stuck>.")
    ]


def test_a_failure_shows_no_password(webhook, tmp_path, capfd):
    urls = tmp_path / "alerts.txt"
    urls.write_text(f"{webhook[0]}/refuses\n")
    with pytest.raises(AlertFailed, match="took it") as failure:
        send_alert(urls, "title", "body")
    assert "hunter2" not in str(failure.value) + "".join(capfd.readouterr())


def test_a_hung_service_is_given_up(tmp_path, monkeypatch):
    monkeypatch.setattr("rig.welfare.send.TIMEOUT_S", 0.3)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        (tmp_path / "alerts.txt").write_text(f"json://127.0.0.1:{silent.getsockname()[1]}")
        with pytest.raises(AlertFailed):
            send_alert(tmp_path / "alerts.txt", "title", "body")


def test_missing_and_malformed_addresses_are_named(tmp_path):
    urls = tmp_path / "alerts.txt"
    with pytest.raises(AlertFailed, match="no address"):
        check_addresses(urls)
    urls.write_text("keeper at the lab\n")
    with pytest.raises(AlertFailed, match=r"line 1 of .* is not an apprise URL"):
        check_addresses(urls)
    urls.write_text("json://127.0.0.1", encoding="utf-16-le")
    with pytest.raises(AlertFailed, match="UTF-8"):
        check_addresses(urls)


def test_sending_needs_nothing_of_a_box():
    script = "import sys, rig.welfare.send; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert "rig.welfare.send" in loaded and not loaded & {
        "rig.box.loop",
        "rig.welfare.alerts",
        "numpy",
        "apprise",
    }


@pytest.mark.parametrize(
    ("service", "odd_one"), [("chat", "dead"), ("mail", "dead"), ("chat", "silent")]
)
def test_one_bad_recipient_in_an_address_does_not_fail_the_message(lab, tmp_path, service, odd_one):
    url = getattr(lab, service)("ann", odd_one, "zoe") + "&rto=1"
    left_out = send_alert(write_addresses(tmp_path, "# the lab", url), "title", "body")
    assert left_out.endswith("line 2 reached only some of its recipients.")
    assert {name: len(texts) for name, texts in lab.got.items()} == {"ann": 1, "zoe": 1}


@pytest.mark.parametrize(("service", "option"), [("chat", ""), ("mail", "&optional=yes")])
def test_a_message_that_nobody_took_has_failed(lab, tmp_path, service, option):
    urls = write_addresses(tmp_path, getattr(lab, service)("dead") + option)
    with pytest.raises(AlertFailed, match="line 1 refused"):
        send_alert(urls, "title", "body")


def test_an_address_that_hangs_keeps_the_message_from_no_other(lab, tmp_path, monkeypatch):
    monkeypatch.setattr("rig.welfare.send.TIMEOUT_S", 6.0)
    urls = write_addresses(tmp_path, lab.chat("hung"), lab.chat("ann"), "not an address")
    assert send_alert(urls, "title", "body").endswith(
        "line 1 refused it or did not answer; line 3 is not an apprise URL."
    )
    assert len(lab.got["ann"]) == 1


def test_a_long_message_arrives_whole_in_pieces(lab, tmp_path):
    assert len(LONG) > 2 * CHAT_LIMIT
    assert send_alert(write_addresses(tmp_path, lab.chat("ann")), "title", LONG) is None
    assert " ".join(lab.got["ann"]).split() == ["title", *LONG.split()]


def test_half_a_message_does_not_count_as_sent(lab, tmp_path):
    with pytest.raises(AlertFailed):
        send_alert(write_addresses(tmp_path, lab.chat("dead", "full")), "title", LONG)
    assert len(lab.got["full"]) == 1
    assert "only some" in send_alert(write_addresses(tmp_path, lab.chat("dead", "ann")), "t", LONG)


def test_the_living_hear_once_of_an_alert_and_once_of_the_dead(lab, make_bench, capfd):
    bench = make_bench()
    send = partial(send_alert, write_addresses(bench.folder, lab.chat("ann", "dead")))
    bench.sender = lambda setup: send
    bench.at("07:10", lambda: bench.box.care.alerts.tell("stalled", "No progress."))
    bench.run("08:00")
    first, second = lab.got["ann"]
    assert "No progress." in first and "line 1 reached only some" in second
    assert "line 1" in read_status(bench.folder)["alerts_failing"]

    again = Bench(bench.folder)
    again.sender = lambda setup: send
    again.at("08:10", lambda: again.box.care.alerts.tell("other", "More news."))
    again.run("16:00")
    assert ["line 1" in text for text in lab.got["ann"]] == [False, True, False]
    records = (bench.folder / "records.sqlite").read_bytes()
    assert b"hunter2" not in records and "hunter2" not in "".join(capfd.readouterr())


def test_a_test_alert_names_the_line_that_failed(lab, make_folder):
    folder = make_folder()
    write_addresses(folder, lab.chat("ann"), "", lab.chat("dead"))
    command = [sys.executable, "-m", "oscine", "rig", "test-alert", folder]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode and "line 3 refused" in " ".join(result.stderr.split())
    assert len(lab.got["ann"]) == 1 and "hunter2" not in result.stdout + result.stderr
