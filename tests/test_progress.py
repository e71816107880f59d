"""Progress in a terminal and in a log."""

import sys

from pysiren.basics.progress import progress_bar


def test_a_log_gets_one_plain_line(capsys):
    with progress_bar(desc="Sampling", total=1000, mininterval=0) as bar:
        for _ in range(1000):
            bar.update()
    assert capsys.readouterr().err == "Sampling: 100% in 00:00\n"
    assert list(progress_bar(range(3), leave=False)) == [0, 1, 2]
    assert capsys.readouterr().err == ""


def test_a_long_task_is_heard_from(capsys, monkeypatch):
    now = [0]
    monkeypatch.setattr("tqdm.std.time", lambda: now[0])
    for now[0] in progress_bar(range(200), desc="file.h5", leave=False):
        pass
    lines = capsys.readouterr().err.splitlines()
    assert [line[-5:] for line in lines] == ["01:00", "02:00", "03:00"]


def test_a_terminal_gets_a_bar(capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    list(progress_bar(range(3)))
    assert "\r100%|" in capsys.readouterr().err
