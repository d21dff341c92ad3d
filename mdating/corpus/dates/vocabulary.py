"""The words of dates in English, French, German, Italian, Spanish, Latin, Arabic and Persian.

`nordic` translates Icelandic and Danish to these words, and `hijri_months` recognizes the Islamic months.

`KEYWORD_PATTERNS` maps each token to the regular expressions of the phrases that it replaces. To read or extend it:

- A pattern matches whole words of lower-case text that has no accents, full stops or commas. Words are separated
  by single spaces, and a hyphen is a word. So "B.C." arrives as "b c", and "J.-C." as "j - c".
- Tokens are substituted in the order of the table, so a pattern can refer to an earlier token in upper case.
  Ordinals (`14TH`) and regnal years (`24R1327R1377`) are already tokens.
- Where several patterns of a token match at one position, the first is used.
- Lookarounds resolve ambiguous words. For example, "c" means century in "14th c" and circa in "c 1350".
"""

KEYWORD_PATTERNS: dict[str, tuple[str, ...]] = {
    "WEEKDAY": (
        "(?:mon|tues|wednes|thurs|fri|satur|sun)day(?: night| morning| evening| afternoon| noon)?",
        r"(?:mon|tues?|wed|thur?s?|fri|sat|sun)(?= \d\d?(?:TH)? [a-zH])",
        "(?:night|morning|evening)(?= of )",
        "(?:lun|mar|mercre|jeu|vendre|same)di|dimanche",
        "(?:mon|diens|donners|frei|sams|sonn)tag|mittwoch",
    ),
    # A feast, a law term or a season. The words that follow it, such as a saint's name, are consumed later.
    "FEAST": (
        "(?:st?|saint) [a-z]+(?: the [a-z]+)?(?: s)? (?:day|eve)",  # "St. Luke's day"
        "feast|morrow|eve|vigil|octaves?|quindene",
        # "Sunday after St. Martin"
        "(?:(?<=WEEKDAY after )|(?<=WEEKDAY before )|(?<=next after )|(?<=next before ))(?:st|saint|ss?)",
        r"^(?:st|saint)(?=[a-z ]+ \d+R\d)",  # "St. Michael, 5 Ed. II"
        "(?:conversion|translation|invention|exaltation|decollation)(?= of (?:st?|the) )",
        "holy (?:trinity|cross|rood|innocents)",
        "(?:in )?(?:festo|crastino|vigilia)|fete|veille|lendemain|ad vincula",
        "mich|michs|michaelmas|hil|hilary|easter|pasch(?:a|e)?|trin|trinity",  # The law terms.
        "christmas|xmas|epiphany|candlemas|lady day|annunciation|purification|lent|ascension",
        "(?:palm|low|whit|good|ash|maundy|shrove) WEEKDAY",
        "whitsun(?:day|tide)?|pentecost|corpus christi|midsummer|lammas",
        "assumption|nativity|all (?:saints|souls|hallows)|martinmas|advent",
        "paques|noel|pentecote|toussaint|ostern|pfingsten|weihnachten|pasqua|natale",
        "spring|summer|autumn|winter|printemps|automne|hiver|fruhjahr|sommer|herbst",
    ),
    # A word which signals that the stated date may not be the date of the writing. Such a date is rejected.
    "CAVEAT": (
        "later|earlier|onwards?|thereafter",
        "cop(?:y|ies|ie|ia)|abschrift|kopie|transcript(?:ion)?|facsimile|original[es]?|exemplar",
        "forg(?:ed|ery)|fake|faux|falschung|spurious",
        "false|wrong(?:ly)?|error|erroneous(?:ly)?|incorrect|recte",
        "not(?! before| after)|terminus(?! post| ante)|t ?[pa] ?q",  # "t.p.q."; the exceptions are AFTER and BEFORE.
        "plus (?:tard|tot)|spater|fruher|earliest|latest|at least",
        "composed|composition|acquired|acquisition|bound|binding|rebound",
    ),
    # A calendar that cannot be converted.
    "CALENDAR": (
        # The French Republican calendar: "2 brumaire an VIII".
        "vendemiaire|brumaire|frimaire|nivose|pluviose|ventose|germinal|floreal|prairial",
        "messidor|thermidor|fructidor",
        r"(?:an|anno|year|jahr)(?= [ivx]+(?!\S))",
        # Abbreviated eras: "A.M. 5102", "A.U.C.", "S.H.", "H.S.", "A.G."
        r"anno mundi|a ?m(?= \d{3}|$)|a ?u ?c|s ?h|h ?s|a ?g",
        "seleucid|samvat|saka",
        "era|ere(?<!notre ere)",  # "notre ère" is CE.
        "(?<!julian )(?<!gregorian )(?<!hijri )calendar",
        "armenian|coptic|ethiopi(?:c|an)|jalali|shamsi|solar|yazd[ie]?[gj]i?e?rdi?|rumi|martyr(?:s|um)|creation",
        "diocleti[ae]ni?|alexandrian|graecorum|bengali|kollam|nepal|chula ?sakarat|shaka|fasli|ilahi|maliy?y?e",
        "khorshidi|sambat|sakarat|bikram|newari?|gupta|kali ?yuga|hindu|thai|jawa|amli|mawludi|minguo",
        "seleucidarum|reckoning|buddhist|vikrama?|(?:hebrew|jewish) year|persian",
        # The abbreviations of "solar" and "solar Hijri".
        "ش|ه ش",
        # "Before the Hijra", abbreviated after a number, and in full.
        r"(?<=\d )ق ه",
        "قبل الهجرة",
        # "Solar" in Arabic and in Persian, "of the martyrs", "Coptic".
        "شمسي[ةه]?|شمسی|للشهداء|قبطي[ةه]?",
    ),
    "BCE": (
        "b ?c(?: ?e)?",
        "(?:av|avant) (?:j[ -]*c|jesus[ -]christ|notre ere|n e)",
        "v(?:or)? chr(?:istus)?|v ?u ?z",
        "(?<!^)a ?c(?: ?n)?|a de c|a ?e ?c",  # "410 a.C."
        "avanti cristo|antes de cristo|ante christum(?: natum)?",
        "ق ?م|قبل الميلاد",
    ),
    "AH": (
        "a ?h|(?:anno )?hegirae",
        "hi[jg]r[ia]h?(?:(?: -)? qamari| calendar)?|islamic",  # "Hijri-qamari"
        "he[gj]ir(?:[ae]|ien(?:ne)?)|hejri|hicri|hijriy+ah?|egira|(?:(?:d|n) )?hidschra|d h",
        # The abbreviations of "Hijri" and "lunar Hijri".
        "ه(?: ?ق)?|هج",
        # After a number this letter abbreviates "lunar". Elsewhere it abbreviates "century".
        r"(?<=\d )ق",
        "(?:ال)?هجري(?:[ةه]|ين)?|هجری(?: قمری)?|قمری|للهجرة|الهجرة",
        r"(?:(?<=\d\d )|(?<=[3-9] ))h",  # "800 H.", but "2. H." is the German "second half".
    ),
    "CE": (
        "a ?d|c ?e|anno domini",
        "(?:apr?|apres) (?:j[ -]*c|jesus[ -]christ)|de notre ere",
        "u ?z|n(?:ach)? chr(?:istus)?",
        "d ?c|d de c|dopo cristo|despues de cristo",
        "p ?c ?n|post christum(?: natum)?",
        "(?:julian|gregorian)(?: calendar)?",
        r"(?<=1[2-9]\d\d )[on] ?s(?:t)?$|(?:old|new) style",  # "1456 O.S.", "1456 n. st."
        "م|(?:ال)?ميلادي(?:[ةه]|ين)?|للميلاد|میلادی",
    ),
    "AFTER": (
        "not before|non ante|(?:terminus )?post(?: quem)?|after|since",
        "apres|depuis|nach|seit|dopo|despues|posterior(?:e)?(?: al?)?",
        ">=?",
        "بعد",
    ),
    "BEFORE": (
        "not after|non post|(?:terminus )?ante(?: quem)?|before|avant|vor",
        r"1TH del(?= \d+$)",  # "prima del 1342", whose "prima" has been read as an ordinal.
        "antes|anterior(?:e)?(?: al?)?",
        "<=?",
        "قبل",
    ),
    "CENTURY": (
        "century(?: century)?|centuries|centt?|cents|cen",
        "siecles?|s|ss|saec|saeculi|saeculo|saeculum|sec|secc|secol[oi]|siglos?|sig",
        "jh|jhs|jhdt?s?|jahrh|jahrhunderts?|jahrhunderte",
        "(?:ال)?قرن(?:ين|ان)?|سده|ق",
        r"(?<=TH )cc?(?! \d{3})",  # "14th c.", but not "14th, c. 1350".
        r"(?:(?<=^\d )|(?<=\b\d\d ))c(?! \d)",  # "14 c."
        r"c(?= \d+TH)",  # "C14th"
    ),
    "CIRCA": (
        "circa|ca|c|cca|about|around|approx(?:imately)?",
        r"vers|v(?= \d{3})|env|environ|autour",
        "um|gegen|etwa",
        "verso|intorno al|attorno al",
        r"hacia|h(?= \d{3})|alrededor|aprox",
        "circiter|circ?",
        "حوالي|نحو|حدود|تقريبا",
        "~|≈",
    ),
    # "Turn of the 14th and 15th centuries"
    "TURN": ("turn|wende|tournant|(?:a )?cavallo",),
    # The next five tokens combine with ordinals into portions: `LAST QUARTER` becomes `75:100`.
    "LAST": (
        "last|latter(?= half)|final(?= (?:quarter|third|half|decade))",
        "dernier|derniere|letzte[nrs]?|ultim[oa]",
        "الاخير",
    ),
    "HALF": (
        "half|moitie|halfte|haelfte",
        r"(?<=\d )h",  # "1. H. 14. Jh."
        # "prima metà", "II metà". Without an ordinal, "metà" and "mitad" mean the middle.
        r"(?:(?<=TH )|(?<=\d )|(?<=LAST )|(?<=\bi )|(?<=\bii ))(?:meta|mitad)",
        "النصف",
    ),
    # The English "third" has become `3TH`.
    "THIRD": (
        "tiers|drittel|tercio",
        "الثلث",
    ),
    "QUARTER": (
        "quarter|qtr|quart|viertel",
        r"(?<=\b\d )v(?= \d)",  # "3. V. 14. Jh."
        "الربع",
    ),
    "DECADE": ("decade|decennie|jahrzehnt|decennio|decada|decenio",),
    # The beginning, middle and end of a century, in percent.
    "0:25": (
        "early|beginning|beg|start|debut|commencement|anfang|anf|beginn|fruhe[ns]?",
        "inizio?|inizi|principios?|comienzos?|inicios?|ineunte|ineuntis|init|inc",
        "(?<!^)in(?= (?:[-/]|BCE|CE|AH)|$)",  # "s. XIV in.", but not "in 1342".
        "(?:1TH (?:ten )?days|ghurr[ae]h?)(?= (?:of )?HIJRIMONTH)",
        "اوايل|بداية|مطلع",
    ),
    "25:75": (
        "mid|middle|milieu|mi|mitte|meta|mediados|mitad|medio|med",
        "منتصف|اواسط|وسط",
    ),
    "75:100": (
        "late|end|fin|ende|spate[ns]?|fine|finales|fines|final|exeunte|exeuntis|ex",
        "(?:LAST (?:ten )?days?|salkh)(?= (?:of )?HIJRIMONTH)",
        "اواخر|نهاية",
    ),
    "MONTH": (
        "jan(?:uary|vier|v|uar|ner|uarii)?|gennaio|enero|ianuarii",
        "feb(?:r|ruary|ruar|braio|rero|ruarii)?|fevr?(?:ier)?",
        "mar(?:ch|s|z|zo|tii)?|maerz",
        "apr(?:il|ile|ilis)?|avr(?:il)?|abril",
        "may|mai|maggio|mayo|maii",
        "jun(?:e|i|io|ii)?|juin|giugno|iunii",
        "jul(?:y|i|io|ii)?|juil(?:let|l)?|luglio|iulii",
        "aug(?:ust|usti)?|aout|agosto",
        "sept?(?:ember|embre|iembre|embris)?|settembre",
        "o[ck]t(?:ober|obre|ubre|obris)?|ottobre",
        "nov(?:ember|embre|iembre|embris)?",
        "de[cz](?:ember|embre|embris)?|dicembre|diciembre",
        "يناير|فبراير|مارس|ابريل|مايو|يوني[وه]|يولي[وه]|اغسطس|سبتمبر|اكتوبر|نوفمبر|ديسمبر",
    ),
    # The kalends, nones or ides of the Roman calendar: "4 kal. Apr."
    "KALENDS": ("(?:pridie |prid )?(?:kal(?:ends|endas)?|kl|non(?:es|as)?|id(?:es|us)?)(?: of)?(?= MONTH)",),
    # A restatement follows.
    "=": ("(?<!^)i e",),
    # The start of a range.
    "FROM": (
        "between|from|entre|zwischen|zw|von|tra|fra|dal|desde|inter",
        "بين",
    ),
    # The connector of a range.
    "-": (
        "to|until|till|through|bis(?: zum)?",
        "(?<!^)(?:jusqu )?(?:a|au|al|ad)",  # "de 1410 à 1435", but not "a. 1342".
        "hasta",
        "الى|تا",
        r"(?<=\d{3} )[x×](?= \d)",  # "1190 x 1198"
    ),
    # The connector of alternatives. "And" has the same effect, since the result spans all the alternatives.
    "OR": (
        "or|and|ou|et|oder|od|und|o|oppure|e",
        r"ed(?= \d+:)",  # The Italian "ed inizio", but not the abbreviation of Edward.
        "y|u|vel|aut",
        "او|و",
        "&",
    ),
    # Stop words, which are deleted.
    "": (
        "^(?:undated|no date|n d)(?: but)?|^but",
        "(?:LAST(?: days?)?|days?)(?= (?:of )?(?:HIJRI)?MONTH)",  # "last day of May"
        r"at(?= (?:the )?\d+:\d+)",  # "at the end of May"
        "(?:month|shahr)(?= (?:of )?(?:HIJRI)?MONTH)",
        "produced|made|completed|finished|transcribed|apparently|presumably|likely|maybe",
        "written|copied|of|the|in|on|year|years|dated|probably|prob|possibly|perhaps",
        "du|de|des|d|le|la|l|en|an|ans|annee|date|probablement",
        "der|dem|im|am|jahre?|datiert|wohl|vermutlich",
        "del|dell|della|di|il|nel|anno|probabilmente",
        "el|los|ano|anos|probablemente",
        "^a",  # "a. 1342", for "anno".
        "سن[ةه]|عام|سال|من|في|شهر",
    ),
}
