"""Which recordings a command takes: files, ids, "last" and filters."""
from recordings import Recording


def fill(mock_profd):
    """Recording N has 10**(N-1) samples in the function fN, so a sum tells which were read."""
    for number, package in enumerate(["zlib", "zlib", "zlib", "jq"], 1):
        mock_profd.store(
            Recording(labels={"package": package}).add(f"prog;main;f{number}", 10 ** (number - 1)))


def test_files_ids_and_last_can_be_mixed(profctl, mock_profd):
    fill(mock_profd)
    file = Recording().add("prog;main;in_file", 5).end_segment().add("prog;libc.so.6`", 2)
    assert profctl.rows(file, 2, "last") == {"in_file": 5, "[libc.so.6]": 2, "f2": 10, "f4": 1000}


def test_a_label_selects_every_page_of_the_list(profctl, mock_profd):
    fill(mock_profd)
    assert profctl.folded("--label", "package=zlib") == {
        "prog;main;f1": 1, "prog;main;f2": 10, "prog;main;f3": 100}
