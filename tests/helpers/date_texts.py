"""Dates as catalogues write them, with the expected result of parsing each.

Each table maps a result to its texts, which are separated by "; ". The result is the first and the last year CE,
or for `INVALID_DATE_TEXTS` a part of the error message.
"""

CE_DATE_TEXTS = {
    (1342, 1342): "1.342E+03; 1342; 1342.0; 1342,0; 1,342; [1342]; 1342?; [1342?]; 13[42]; 1342.; "
    "A.D. 1342; 1342 C.E.; anno 1342; a. 1342; 1342 n. Chr.; 1342 apr. J.-C.; 1342 d.C.; MCCCXLII; ۱۳۴۲ م; "
    "１３４２; s. XIV (1342); 1342-03-09; 1342/03/09; 1342-03-09 00:00:00; 09/03/1342; 3/29/1342; 9.3.1342; "
    "9. 3. 1342; 9.III.1342; 03/1342; 1342-03; 9 March 1342; March 9th, 1342; 1342 March 9; 9-Mar-1342; "
    "Mar-1342; 1er août 1342; 9. März 1342; 9 de marzo de 1342; 9 maggio 1342; déc. 1342; 1342 ± 0",
    (842, 842): "0842; 842; 842 AD; 0842-02-14",
    (13, 13): "AD 13; 0013",
    (1410, 1435): "1410-1435; 1410 — 1435; 1410−1435; 1410--1435; 1410 -1435; 1410/1435; 1410 to 1435; "
    "1410-35; 1410 bis 1435; de 1410 à 1435; dal 1410 al 1435; between 1410 and 1435; entre 1410 et 1435; "
    "zwischen 1410 und 1435; tra il 1410 e il 1435; entre 1410 y 1435; 1435 or 1410; 1410 ou 1435; "
    "1410 or 1420 or 1435; ca. 1410-1435; c. 1410–c. 1435; [1410-1435?]; after 1410, before 1435; "
    "1410-01-01/1435-12-31; 3 May 1410 - 4 June 1435",
    (1402, 1409): "1402-09; 1402-9; 1402/9",
    (1399, 1400): "1399/00; 1399-400",
    (1340, 1360): "1350 ± 10; 1350±10; 1350 +/- 10; 1350 +- 10 years",
    (1370, 1379): "1370s; 1370's; the 1370s; 137X; 137u; [137-]; 137-?; 1370er Jahre; années 1370",
    (1500, 1599): "15--; [15--?]; 15xx; 15uu; 15..; 15??; 1500s",
    (1335, 1365): "c.1350; c1350; ca 1350; circa 1350; about 1350; ~1350; vers 1350; v. 1350; um 1350; "
    "1350 ca.; 1350 circa; hacia 1350; h. 1350; verso il 1350; [ca. 1350?]",
    (1301, 1400): "14th century; 14th-century; 14th c.; 14th C; 14 c.; 14th cent.; 14ᵗʰ century; C14th; "
    "14th; XIV; Fourteenth Century; XIVe siècle; XIVᵉ s.; XIVème siècle; 14ème s.; quatorzième siècle; "
    "s.xiv; S. XIV; saeculum XIV; saec. xiiii; secolo XIV; XIV secolo; XIV° sec.; Trecento; il '300; "
    "siglo XIV; 14. Jahrhundert; 14.Jh.; 14. Jhdt.; c. 14th century; 14th century AD; 14th century?; "
    "century 14",
    (901, 1000): "s. X; Xe s.; 10th c.",
    (401, 500): "s. V; Ve siècle; 5. Jh. n. Chr.",
    (1101, 1300): "12th-13th centuries; 12th or 13th century; XIIe-XIIIe s.; s. xii-xiii; 12.-13. Jh.; "
    "secc. XII-XIII; siglos XII y XIII; twelfth to thirteenth century",
    (1376, 1425): "s. XIV/XV; saec. xiv / xv; 14./15. Jh.; s. XIV ex.-XV in.; s. xiv ex./xv in.; "
    "late 14th - early 15th century; late 14th or early 15th c.; fin XIVe-début XVe s.; "
    "Wende 14./15. Jh.; Ende 14./Anfang 15. Jh.; turn of the 14th and 15th centuries",
    (1301, 1325): "s. XIV in.; s. xivin; early 14th c.; early-14th century; "
    "beginning of the 14th century; début du XIVe siècle; Anfang 14. Jh.; Anfang des 14. Jahrhunderts; "
    "frühes 14. Jh.; inizio del XIV secolo; principios del siglo XIV; saec. XIV ineunte; s. XIV 1/4; "
    "s. XIV¼; s. XIV¹/⁴; 1st quarter of the 14th century; 1er quart du XIVe s.; 1. Viertel 14. Jh.; "
    "primo quarto del XIV sec.; primer cuarto del siglo XIV",
    (1326, 1375): "s. XIV med.; mid-14th century; mid-fourteenth century; middle of the 14th century; "
    "milieu du XIVe s.; Mitte 14. Jh.; metà del XIV secolo; mediados del siglo XIV; s. XIV 2/4-3/4; "
    "2e-3e quart du XIVe s.; 2./3. Viertel 14. Jh.; a mediados del s. XIV",
    (1376, 1400): "s. XIV ex.; late 14th century; end of the 14th c.; fin XIVe s.; XIVe siècle (fin); "
    "Ende 14. Jh.; fine del XIV secolo; finales del siglo XIV; s. XIV 4/4; "
    "last quarter of the 14th century; dernier quart du XIVe s.; letztes Viertel des 14. Jh.; "
    "ultimo quarto del sec. XIV; 14th century, late",
    (1351, 1375): "s. XIV¾; third quarter of the 14th century; 3. V. 14. Jh.; terzo quarto del XIV secolo",
    (1301, 1350): "s. XIV¹; s. xiv1; s. XIV 1/2; 1st half 14th c.; première moitié du XIVe siècle; "
    "1re moitié XIVe; 1. Hälfte 14. Jh.; 1. H. 14. Jh.; 14. Jh., 1. H.; 1. H. des 14. Jh.; "
    "erste Hälfte des 14. Jahrhunderts; prima metà del sec. XIV; sec. XIV, prima metà; "
    "primera mitad del siglo XIV; 1ª mitad s. XIV",
    (1351, 1400): "s. XIV²; s. XIV 2/2; second half of the fourteenth century; 14th century, 2nd half; "
    "2nde moitié du XIVe s.; seconda metà del Trecento; segunda mitad del siglo XIV; II metà XIV sec.",
    (1451, 1500): "saec. XV/2; s. xv^2; latter half of the 15th century",
    (1301, 1333): "first third of the 14th century; s. XIV 1/3; 1. Drittel 14. Jh.",
    (1334, 1366): "2e tiers du XIVe s.; segundo tercio del siglo XIV",
    (1367, 1400): "last third of the 14th century; s. XIV 3/3",
    (1301, 1375): "early to mid 14th century; early-mid 14th century; early-to-mid 14th century",
    (-410, -410): "410 BC; 410 B.C.E.; 410BC; -410; −410; -0410; 410 v. Chr.; 410 av. J.-C.; 410 a.C.; -410.0",
    (-420, -380): "420-380 BC; 420 BCE - 380 BCE; -420 to -380; -420--380; -420/-380; 400 ± 20 BC",
    (-411, -410): "411/0 BC; 411/10 BC",
    (-332, -30): "332-30 BC",
    (-30, 14): "30 BC - AD 14; 30 BCE to 14 CE; -30 to 14",
    (-20, 11): "c. 5 BC",
    (-500, -401): "5th century BCE; Ve s. av. J.-C.; 5. Jh. v. Chr.; V secolo a.C.; 5th c. BC",
    (-500, -476): "early 5th century BC",
    (-425, -376): "5th/4th century BC",
    (1456, 1456): "Easter 1456; Mich. 1456; Hilary term, 1456; Summer 1456; St. Luke’s day, 1456; early 1456; "
    "Monday next after the feast of St John the Baptist, 1456; Feast of SS. Simon and Jude 1456; 4 id. Mar. 1456; "
    "11th-12th July 1456; 1456, July 11-12; Easter-Michaelmas 1456; 2 Feb. 1456 O.S.; 34 Hen. VI. May 3, 1456; "
    "3 May, 34 Hen. VI (1456); 3 May 1456 (34 Henry VI); 34 Charles VII (1456); 1456 (34 Charles VII); "
    "AM 5216 (1456); 1456 (AM 5216); 1456 (colophon); 1456, Paris; 1456, according to the colophon on f. 120v; "
    "1456 (Ker, 1964, p. 12); Date: 1456 [sic]; 1456 (NS); 1456 (O.S.); 1456 n. st.; 1456 CE (BL)",
    (1350, 1351): "24 Ed. III; 24 Edw. 3; 24? Ed. III; [24] Edward III; xxiv Edw. III; anno 24 Edwardi III; "
    "3 May, 24 Ed. III; 3 May 24 K. Edward III; twenty-fourth year of the reign of King Edward the Third; "
    "Monday, S. Andrew’s day, 24 Ed. III; Nativity of the Blessed Virgin Mary, 24 Ed. III; 19 Feb. 1350/1; "
    "1350/51, Feb. 3; 1350-51, Feb. 3; Mich. 1350-Mich. 1351; 12 Feb. 1350 (1351)",
    (1311, 1312): "Sunday after St. Martin, 5 Ed. II; St. Michael, 5 Ed. II; Holy Trinity, 5 Ed. II; "
    "Translation of St. Thomas the Martyr, 5 Ed. II; 10th day of May, 5 Ed. II; last day of May, 5 Ed. II",
    (1272, 1327): "Ed. I or II; temp. Ed. I-II",
    (1776, 1776): "5536 (1776); 12 Adar 5536 [1776]; 1776 [5536]",
    (1342, 1500): "1342 (Nachtrag 15. Jh.)",
    (1350, 1352): "24-25 Ed. III; 24 or 25 Ed. III; Mich. 24-Mich. 25 Ed. III",
    (1272, 1307): "Ed. I; temp. Edward I; reign of Edward I; King Edward son of King Henry; Jan. 12, Ed. I",
    (1216, 1307): "Hen. III - Ed. I; temp. Hen. III or Ed. I",
    (1560, 1561): "3 Eliz.; 3 Elizabeth I; III. Q. Elizabeth",
    (1660, 1661): "12 Chas. II",
    (1483, 1483): "23 Ed. IV; 1 Ed. V",
    (1340, 1349): "134(.); 134[.]; 134[-]",
    (1190, 1198): "1190 x 1198; 1190×1198; 1190x98",
    (1658, 1700): "1658-17th century",
    (1736, 1742): "1736/7 or 1741/2 (title page)",
    (1051, 1078): "s. XI2 (ca. 1063)",
    (1250, 1270): "s. XIII (after 1250, before 1270)",
    (1601, 1900): "17th, 18th and 19th centuries; Not dated, 17th-19th century",
    (1687, 1687): "between March and May 1687; Sun 3 May 1687; dated at the end of May 1687",
    (1250, 1300): "after 1250 [13th cent.?]",
    (1341, 1341): "1341 [collated with autograph]; Undated. 1341; late May 1341; early to mid May 1341; 1341*",
    (1201, 1300): "s. XIII (Micha 1958); s. XIII (F. G. et Walpole); s. XIII, 2 vols.; (early?) 13th century",
    (1101, 1400): "s. XII + s. XIV; s. XII, s. XIV; s. XII (add. s. XIV); s. XII (ff. 1-120), s. XIV (ff. 121-300)",
    (-100, 100): "1st century BC - 1st century AD",
}

HIJRI_DATE_TEXTS = {
    (1397, 1398): "800 AH; A.H. 800; 800 H.; 800H; ٨٠٠ هـ; ۸۰۰ ه.ق; سنة ٨٠٠ هجرية; 800 de l'hégire; 800 hijri; "
    "800/1397-8; 800 (1397-98); 1397-8/800; 800 (Hijri-qamari); 800 AH (colophon)",
    (1397, 1407): "800-809 AH; AH 800–809; 800-09 AH",
    (1398, 1398): "800 AH / 1398 CE; 800 AH (1398); 1398 (800 AH); AH 800 = AD 1398; 800/1398; ٨٠٠ هـ / ١٣٩٨ م",
    (1301, 1398): "8th century AH; 8th c. A.H.; VIIIe s. de l'hégire; القرن 8 هـ; "
    "ق 8 هـ; ق8هـ; القرن الثامن الهجري; ق 8 هـ / 14 م; قرن هشتم هجری; 8th/14th century",
    (1300, 1300): "12 Rabīʿ II 700 H.; early Rabīʿ II 700; Muḥarram-Ṣafar 700; Muḥarram 700 (September - October 1300)",
    (1687, 1687): "the last day of Rajab 1098; between Rajab and Shaʿbān 1098; Mon. 3 Dhū al-Q. 1098",
    (1300, 1301): "Rabīʿ II 700; Ṣafar - Rajab 700; Rabi 700; 20 Rabīʿ II 700",
    (1301, 1301): "Rajab 700 (February - April 1301); "
    "جمادى الآخرة سنة 700; Ramadan 700 AH; 3 Dhū al-Qaʿdah AH 700; رمضان ٧٠٠ هـ",
    (1301, 1495): "القرن الثامن أو التاسع الهجري; القرنين الثامن والتاسع الهجريين",
    (1350, 1398): "النصف الثاني من القرن الثامن الهجري",
    (1665, 1689): "أواخر القرن الحادي عشر الهجري",
    (1808, 1808): "12 Rajab 1223 (3 September 1808); 12 Rajab 1223/3 September 1808",
    (1882, 1883): "1300 AH; 1300 (Hicri); 1300 (Hejira); 1300 (Hijriyah); 1300 (hégirien)",
    (622, 623): "1 AH",
}

INVALID_DATE_TEXTS = {
    "no upper bound": "after 1342; after Easter 1342; post 1342; nach 1342; après 1342; 1342-; "
    "not before 1342; from 1342",
    "no lower bound": "before 1342; ante 1342; vor 1342; avant 1342; prima del 1342",
    "reversed": "1435-1410; 1435-20; 15th-14th century; 380-420 BC; s. XV ex.-XIV in.",
    "no century": "2e tiers; first half; late; 3/4; 2. Hälfte",
    "century must be from 1 to 21": "45th century",
    "calendar": "2 brumaire an VIII; an VIII; AM 1342; 5100 AM; 1342 SH; 800 AH / 1450 CE; 800/1450; AH 800/1450",
    "a year or a century": "14; 7; 13-14; 09; c. 14",
    "no year 0": "0; 0 BC; 0000",
    "outside": "45000; 9999",
    "at most 1450": "1700 AH; 1466 AH",
    "portion of the century": "14th century, fist half; s. XIV (vry late); 14th century, erly",
    "unrecognized text": "medieval; 1100 N.S.; 1342 banana; 1342 (Einband 16. Jh.); "
    "Hen. III or XII; St Gall 850; 24 Ed.; John; 1342 (or soon after); fol. 1342; #REF!; 1342+",
    "Hijri and hacia": "H. 800",
    "range of days": "1302-03-09/20",
    "no calendar is specified": "سنة 475; سنة ٤٧٥; ۱۳۴۲; ق 8; القرن الثامن",
    "unknown calendar": "1061 (Armenian); 1061 (A.M.); 1342 (Persian calendar); 1061 (Armenian era, 1612 CE); 8 ق.هـ; "
    "1061 (Yazdegerd); 1061 (Anno Martyrum); 1061 (Diocletian); 1061, Kollam; 1261 (Bengali); "
    "1100 (NS); 1100 (N.S.); 1100 (ns); 1100 [VS]; 1100, BS; 1100-1110 (CS); 3 May 1100 (B.E.); 1100 (NS, colophon); "
    "800 (lunar); 800 (qamari); 800 (Muslim); 1500 (of the Greeks); 1500 (according to the Greeks); 1500 (shtarot); "
    "1100 (Zork); 1100 (colophon, Zork); c. 1100, Zork; 1100 or 1101 (Zork); 1100s (Zork); "
    "1100 (Burmese); 1100 (Tibetan); 1100 (anno Persarum); 1100 (year of the Greeks); 1100 (Newari)",
    "unsupported qualifier": "1869 og síðar; 1342 (or later); 1342, copy; 1342 (15th-century copy); 1342 (t.p.q.); "
    "s. XIX (rebound 1950)",
    "disagree": "1342 (1500); 39 Ed. III. July 15, 1363; 800 AH, 1450 CE; 21 Charles II (1680)",
    "ruler": "5 Louis IX; 24 Ed. XI; 14th of his reign; 5 Henry IV of France; 5 Henry IV (France)",
    "next to a year": "1342 or II",
    "no regnal year 25": "25 Hen. IV",
    "at most 500 years apart": "1342, 234",
    "BCE or CE": "100 BC - 50; -400-330",
    "Cannot parse the date": "24 e III; Easter; 1342,50; 1342, 50; Ed. III, 24; 13-Dec; s. XIII (after 1350); "
    "x; XX; 1342-13-01; 32/01/1342; 9/3/42; Mar-42; 1342 1350; 1342.5; turn of the 14th century; "
    "fine del 1300; third half of the 14th century; 13-1400; s. XIV (1542); 1410-1420-1430",
}


def list_cases(table):
    """Flatten a table into pairs of a text and its expected result."""
    cases = []
    for expected, texts in table.items():
        cases.extend((text, expected) for text in texts.split("; "))
    return cases
