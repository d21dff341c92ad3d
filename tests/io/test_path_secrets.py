import csv
import random
import string

import pytest

from mdating.io.redaction import redact_urls
from tests.helpers.paths import REPOSITORY_ROOT

BASE62 = string.ascii_letters + string.digits
BASE36 = string.ascii_lowercase + string.digits
HEXADECIMAL = "0123456789abcdef"
UUID = "7f841dee-0d18-4eef-9966-f13cc9f4589c"
HASH = "5d41402abc4b2a76b9719d911017c592"
TOKEN = "q7ZxK2mWv9RtLp4HcYb8Nd3G"

# The template of each link, and the alphabet and length of its token.
SHARE_LINKS = [
    ("https://www.dropbox.com/s/{}/f1r.jpg?dl=1", BASE36, 15),
    ("https://www.dropbox.com/scl/fi/{}/f1r.jpg?dl=1", BASE36, 21),
    ("https://www.dropbox.com/sh/{0}/AA{0}/f1r.jpg", BASE36, 15),
    ("https://dl.dropboxusercontent.com/cd/0/get/{}/f1r.jpg", BASE62 + "-_", 60),
    ("https://drive.google.com/file/d/{}/view", BASE62 + "-_", 33),
    ("https://drive.google.com/uc?export=view&id={}", BASE62 + "-_", 33),
    ("https://cloud.example.org/s/{}", BASE62, 15),
    ("https://cloud.example.org/s/{}/manifest.json", BASE62, 15),
    ("https://cloud.example.org/public.php/dav/files/{}/f1r.jpg", BASE62, 15),
    ("https://uni.sharepoint.com/:i:/g/personal/ann_uni_edu/{}?download=1", BASE62 + "-_", 46),
    ("https://1drv.ms/i/s!{}", BASE62, 28),
    ("https://app.box.com/shared/static/{}.jpg", BASE36, 32),
    ("https://seafile.example.org/f/{}/?dl=1", HEXADECIMAL, 20),
    ("https://example.org/share/{}.jpg", HEXADECIMAL, 32),
    ("https://example.org/{}/f1r.jpg", BASE62, 43),
    ("https://example.org/{}/1700000000/f1r.jpg", HEXADECIMAL, 64),
    ("https://example.org/iiif/{}/f1r/full/max/0/default.jpg", BASE62, 43),
    ("https://example.org/view?manifest=https://cloud.example.org/s/{}", BASE62, 15),
    ("https://example.org/view?url=https%3A%2F%2Fcloud.example.org%2Fs%2F{}", BASE62, 15),
]


@pytest.mark.parametrize(("template", "alphabet", "length"), SHARE_LINKS)
def test_redact_urls_replaces_share_token_and_keeps_pages_distinct(template, alphabet, length):
    generator = random.Random(0)
    tokens = ["".join(generator.choices(alphabet, k=length)) for _ in range(50)]
    redacted_texts = set()
    for token in tokens:
        text = redact_urls(f'Cannot read "{template.format(token)}".')
        assert token not in text
        assert text.count("f1r") == template.count("f1r")
        assert text.endswith('".')
        assert redact_urls(text) == text
        redacted_texts.add(text)
    assert len(redacted_texts) == len(tokens)


@pytest.mark.parametrize(
    "path",
    [
        f"iiif/manifest/{UUID}.json",
        f"iiif/image/{UUID}/full/max/0/default.jpg",
        f"objects/{UUID}/surfaces/{UUID}",
        f"loris/{HASH}/info.json",
        f"iiif/2/{HASH}/canvas/p1",
        f"iiif/2/{TOKEN}",
        f"image/{HASH}/f1r/full/max/0/default.jpg",
        "download/codexsinaiticus00tisc/page/n5.jpg",
        f"images/{TOKEN}/0,0,512,512/512,/0/native.jpg",
        f"iiif/{TOKEN}/manifest.json",
        f"presentation/{HASH}/manifest",
        f"images/{HASH}.jpg",
        f"ark:/12148/{TOKEN}/f12.item",
        "iiif/ark:/81055/vdc_100022589158.0x000002/manifest.json",
        "s/medieval-manuscripts/item/12",
        "download/MS-ADD-01234-000-00001/CodSang857_fol12r.jpg",
        "view/MSS_Vat.lat.3225/BSB-Hss_Clm_14000/UBLWHS_BPL14A_f001r.tif",
    ],
)
def test_redact_urls_keeps_public_identifier(path):
    assert redact_urls(f"https://example.org/{path}") == f"https://example.org/{path}"


def test_redact_urls_keeps_links_of_training_pages():
    with (REPOSITORY_ROOT / "catalogues/latin-wide.csv").open(encoding="utf-8-sig") as catalogue:
        links = [row["link"] for row in csv.DictReader(catalogue)]
    assert [link for link in links if redact_urls(link) != link] == []
