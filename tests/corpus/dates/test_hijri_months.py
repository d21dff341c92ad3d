import pytest
from convertdate import gregorian, islamic
from hypothesis import given
from hypothesis import strategies as st

from mdating.corpus.dates import parse_date
from mdating.corpus.dates.hijri_months import replace_hijri_months
from mdating.corpus.dates.tokenizer import split_words
from tests.helpers.date_texts import list_cases

SPELLINGS_BY_MONTH = {
    1: "Muḥarram; Moharram; Muharrem; Mohurrum; al-Muḥarram; Muḥarram al-Ḥarām; Muḥ.; محرم",
    2: "Ṣafar; Safer; Ṣafar al-Muẓaffar; Ṣaf.",
    3: "Rabīʿ I; Rabi'-I; Rabīʿ al-Awwal; Rabīʻ ul-avval; Rebiülevvel; Rabi-ol-avval; Rab. I; Rabia I; ربيع الأول",
    4: "Rabīʿ II; Rabīʿ al-s̱ānī; Rabi' ath-Thani; Rabi-us-Sani; Rabīʿ al-Ākhir; Rebiülahir; Rabi 2; ربيع الثاني",
    5: "Jumādá I; Jumādā al-Ūlā; Jamadi-ul-Awwal; Cemaziyelevvel; Djoumada I; Ǧumādā l-ūlā; Jum. I; جمادى الأولى",
    6: "Jumādah II; Jumādà l-sānī; Jumādā al-Thāniyah; Jumādā al-Ākhirah; Cemaziyelahir; Jumādá al-Ukhrá; جمادى الآخرة",
    7: "Rajab; Receb; Recep; Raǧab; Redjeb; Radschab; Raj.",
    8: "Shaʿbān; Sha’ban; Şaban; Chaabane; Šaʿbān; Schaban; Sha’b",
    9: "Ramaḍān; Ramaz̤ān; Ramadhan; Ramzan; Ramaḍān al-Mubārak; Ram.",
    10: "Shawwāl; Shavvāl; Şevval; Chaoual; Šawwāl; Shawal; Shavv.",
    11: "Dhū al-Qaʿdah; Dhu 'l-Qa‘da; Ẕīlḳa‘de; Zī al-Qaʿdah; Zi Qa'd; Zilkade; Ḏū l-qiʿda; Dhu'l-Q.; ذو القعدة",
    12: "Dhū al-Ḥijjah; Ẕulḥijja; Zū'l-Ḥijja; Zilhicce; Zīḥajjah; Dhou al-Hidjdja; Zi'l-Hijj; Ḏū l-ḥiǧǧa; ذي الحجة",
}


@pytest.mark.parametrize(("spelling", "month"), list_cases(SPELLINGS_BY_MONTH))
def test_replace_hijri_months_recognizes_transliteration(spelling, month):
    assert replace_hijri_months(split_words(f"9 {spelling} 1010")) == f"9 HIJRIMONTH{month} 1010"


@pytest.mark.parametrize("text", ["St Sabina 1342", "Sep. 1342", "reg. 1342", "Sewell 1342", "Rabbi 1342", "James I"])
def test_replace_hijri_months_keeps_similar_words(text):
    assert replace_hijri_months(split_words(text)) == split_words(text)


@given(year=st.integers(1000, 1400), month=st.integers(1, 12), day=st.integers(1, 29))
def test_parse_date_converts_hijri_day_within_two_days(year, month, day):
    name = SPELLINGS_BY_MONTH[month].split("; ")[0]
    dates = parse_date(f"{day} {name} {year}")
    julian_day = islamic.to_jd(year, month, day)
    first_year, expected_year, last_year = (gregorian.from_jd(julian_day + offset)[0] for offset in (-2, 0, 2))
    assert first_year <= dates.not_before <= expected_year <= dates.not_after <= last_year
