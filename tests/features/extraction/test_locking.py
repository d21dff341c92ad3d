from mdating.features.extraction.locking import acquire_file_lock


def test_acquire_file_lock_yields_false_while_the_lock_is_held(tmp_path):
    path = tmp_path / "page.lock"

    with acquire_file_lock(path, blocking=False) as first, acquire_file_lock(path, blocking=False) as second:
        assert (first, second) == (True, False)


def test_acquire_file_lock_deletes_the_file_on_exit(tmp_path):
    path = tmp_path / "page.lock"
    with acquire_file_lock(path, blocking=False):
        assert path.exists()

    assert not path.exists()


def test_acquire_file_lock_releases_the_lock_on_exit(tmp_path):
    path = tmp_path / "page.lock"
    with acquire_file_lock(path, blocking=False):
        pass

    with acquire_file_lock(path, blocking=False) as should_proceed:
        assert should_proceed
