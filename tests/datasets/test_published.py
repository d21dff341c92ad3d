import pytest

from mdating.datasets import KERTAS, MPS
from mdating.errors import MdatingError
from tests.helpers.zenodo import MPS_ARCHIVES, serve_record


@pytest.mark.parametrize("names", [("MPS1300_0056.ppm", "MPS1325_0001.ppm"), ("a/MPS1300_1.ppm", "b/MPS1325_1.ppm")])
def test_mps_reads_key_years(tmp_path, image_factory, names):
    image_factory(*names)
    assert MPS(tmp_path, target_type="range").targets.tolist() == [[1295, 1305], [1320, 1330]]


@pytest.mark.parametrize("names", [("010001.jpg", "143001.jpg"), ("10001.jpg", "140001.jpg"), ("1/a.jpg", "14/a.jpg")])
def test_kertas_reads_hijri_centuries(tmp_path, image_factory, names):
    image_factory(*names)
    assert sorted(KERTAS(tmp_path, target_type="range").targets.tolist()) == [[622, 719], [1883, 1980]]


@pytest.mark.parametrize("dataset_class", [MPS, KERTAS])
def test_published_dataset_rejects_other_corpus(tmp_path, image_factory, dataset_class):
    image_factory("1350/a.png", "1450/b.png")
    with pytest.raises(MdatingError, match=r"[Uu]se ManuscriptDataset"):
        dataset_class(tmp_path)


def test_mps_downloads_once(server, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(MPS, "base_url", server.url)
    serve_record(server, MPS_ARCHIVES)
    assert MPS(tmp_path / "mps", download=True).targets.tolist() == [1300, 1325]
    assert "Terms: cc-by-4.0" in capsys.readouterr().err
    server.request_paths.clear()
    assert len(MPS(tmp_path / "mps", download=True)) == 2
    assert server.request_paths == []


def test_mps_rejects_unfinished_download(server, tmp_path, monkeypatch):
    monkeypatch.setattr(MPS, "base_url", server.url)
    serve_record(server, MPS_ARCHIVES)
    server.responses["/api/records/1194357/files/1325.zip/content"] = [404]
    with pytest.raises(MdatingError, match="404"):
        MPS(tmp_path, download=True)
    with pytest.raises(MdatingError, match=r"incomplete\. Pass download=True"):
        MPS(tmp_path)
