import pytest

from mdating.corpus.calendars import DateRange
from mdating.corpus.dates import parse_date
from tests.helpers.date_texts import list_cases

NORDIC_DATE_TEXTS = {
    (1601, 1700): "17. öld; á 17. öld.; frá 17. öld; sautjándu öld; [17. öld, að mestu ?]; 17. århundrede; 17. årh.",
    (1600, 1699): "1600-tallet; i 1600-tallet; fra 1600-tallet; 1600-talet",
    (1500, 1699): "1500-1600-tallet; 1500- og 1600-tallet; 1500- eller 1600-tallet",
    (1650, 1659): "1650'erne; 1650-tallet",
    (1601, 1625): "í upphafi 17. aldar; í byrjun 17. aldar; snemma á 17. öld; á fyrsta fjórðungi 17. aldar",
    (
        1601,
        1650,
    ): "líklega á fyrri hluta 17. aldar; á öndverðri 17. öld; 17. öld, fyrri helmingur; fyrrihluti 17. aldar",
    (1626, 1675): "um miðja 17. öld; um miðbik 17. aldar; midten af det 17. århundrede",
    (1651, 1700): "á síðari hluta 17. aldar; tímasett til síðara hluta 17. aldar; á ofanverðri 17. öld",
    (1667, 1700): "á síðasta þriðjungi 17. aldar",
    (1676, 1700): "seint á 17. öld; undir lok 17. aldar",
    (1650, 1699): "1600-tallets anden halvdel; sidste del af 1600-tallet",
    (1675, 1699): "slutningen af 1600-tallet; 1600-tallets sidste fjerdedel",
    (1676, 1800): "í lok 17. aldar og á 18. öld",
    (1601, 1800): "á 17. og 18. öld; 17. eða 18. öld; 17.-18. öld; frá 17. til 18. aldar",
    (1685, 1715): "um aldamótin 1700; í kringum 1700; omkring 1700; ef til vill um 1700",
    (1640, 1660): "á árunum 1640-1660; á milli 1640 og 1660; frá 1640 til 1660; mellem 1640 og 1660; 1640 og 1660",
    (1650, 1650): "árið 1650; 23. ágúst 1650; í maí 1650; 3. marts 1650; 1. desember 1650; veturinn 1650; skráð 1650",
}


@pytest.mark.parametrize(("text", "expected_years"), list_cases(NORDIC_DATE_TEXTS))
def test_parse_date_reads_icelandic_and_danish(text, expected_years):
    assert parse_date(text) == DateRange(*expected_years)
