"""Tables in text, as people save them: the right numbers, or a message that names the cause."""

import numpy as np
import pytest

from marginbench.datasets import InputError
from marginbench.datasets.files import delimited, source

X = [[1.5, -2000.25], [0.125, 3.0], [-4.0, 12345.5], [7.0, 0.5]]
Y = [1, -1, -1, 1]
BODY = "1.5,-2000.25,1\n0.125,3,0\n-4,12345.5,0\n7,0.5,1\n"
CLEAN = "a,b,label\n" + BODY
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def each_line(spell, text=CLEAN):
    return "".join(spell(k, line) + "\n" for k, line in enumerate(text.splitlines()))


def labelled(positive, negative):
    return CLEAN.replace(",1\n", f",{positive}\n").replace(",0\n", f",{negative}\n")


SAME = {
    "clean": CLEAN,
    "no header": BODY,
    "no last line end": CLEAN.strip(),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "ctrl-z": CLEAN + "\x1a",
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "semicolons": CLEAN.replace(",", ";"),
    "aligned": each_line(lambda k, line: "  " + line.replace(",", " \t" + " " * k)),
    "padded": CLEAN.replace(",", " , "),
    "decimal commas": EUROPEAN,
    "decimal commas, no header": EUROPEAN.partition("\n")[2],
    "decimal commas, spaces": EUROPEAN.replace(";", " "),
    "decimal commas, quoted": each_line(lambda k, s: '"' + s.replace(";", '","') + '"', EUROPEAN),
    "thousands points": EUROPEAN.replace("2000", "2.000").replace("12345", "12.345"),
    "thousands spaces": EUROPEAN.replace("2000", "2\xa0000").replace("12345", "12 345"),
    "thousands commas": CLEAN.replace("12345.5", '"12,345.5"'),
    "minus sign": CLEAN.replace("-", "−"),
    "title": "Results, May 2024\n\n" + CLEAN,
    "padded title": "Results,,\n,,\n" + CLEAN + ",,\n,,\n",
    "title as wide as the table": "Results,of,May\n" + CLEAN,
    "title, no header": "Results\n" + BODY,
    "title above spaces": "What we found in May\n" + BODY.replace(",", " "),
    "title with a comma, no header": "Run 3, May 2024\n\n" + BODY,
    "title with numbers above spaces": "Run 3 today\n\n" + BODY.replace(",", " "),
    "tabs and labels with spaces": labelled("class 1", "class 0").replace(",", "\t"),
    "sep line": "sep=;\n" + EUROPEAN,
    "comments": "# made by a script\n" + CLEAN + "# the end\n",
    "many comments": "# column 1 is a size in cm\n" * 300 + CLEAN,
    "code fence": f"```csv\n{CLEAN}```\n",
    "savetxt": "# a b label\n" + BODY.replace(",", " "),
    "empty rows": CLEAN.replace("\n", "\n\n  \n"),
    "trailing delimiters": CLEAN.replace("\n", ",\n"),
    "trailing delimiters below the header": "a,b,label\n" + BODY.replace("\n", ",\n"),
    "margin": each_line(lambda k, line: ",," + line),
    "pandas index": each_line(lambda k, line: f"{['', 7, 2, 9, 4][k]},{line}"),
    "pandas header": "0,1,2\n" + BODY,
    "R row names": each_line(lambda k, line: f'"{k}",{line}' if k else line),
    "R write.table": each_line(lambda k, s: f'"{k}" {s}' if k else "a b c").replace(",", " "),
    "id": each_line(lambda k, line: f"{line},p{k}" if k else line + ",ID"),
    "years": "2019,2020,class\n" + BODY,
    "repeated names": "a,a,label\n" + BODY,
    "label first": "Target,a,b\n1,1.5,-2000.25\n0,0.125,3\n0,-4,12345.5\n1,7,0.5\n",
    "coordinates": "x,y,colour\n" + BODY,
    "coordinates and label": "x,y,label\n" + BODY,
    "name with a line break": '"a\n(cm)",b,label\n' + BODY,
    "1/2": labelled(2, 1),
    "9/10": labelled(10, 9),
    "M/R": labelled("R", "M"),
    "+/-": labelled("+", "-"),
    "y/n": labelled("y", "n").partition("\n")[2],
    "case and padding": labelled("yes", "No").replace("yes", " YES ", 1),
    "booleans": labelled("TRUE", "FALSE"),
    "0 and -0.0": CLEAN.replace(",0\n", ",-0.0\n", 1),
}
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
SAME |= {name: CLEAN.replace("a,b", "Größe,µm").encode(name) for name in ENCODINGS}


@pytest.mark.parametrize("content", SAME.values(), ids=SAME)
def test_every_spelling_gives_the_same_problem(read, content):
    problem = read(content)
    assert (problem.X.tolist(), problem.y.tolist()) == (X, Y)


REFUSED = [
    ("", "empty"),
    ("\n \n", "empty"),
    ("a,b,label\n", "no rows of data"),
    ("1\n2\n3\n", "a label and a feature"),
    (CLEAN + "1,2\n", "line 6 has 2 cells"),
    (CLEAN + "1,2,1,4\n", "line 6 has 4 cells"),
    ("5,6\n" + BODY, "line 1 has 2 cells"),
    ("a,b,label\n1,5,2,5,1\n3,5,4,5,0\n", "header, line 1, has 3 cells"),
    (CLEAN + "1,,1\n", "line 6, column 'b'.*--drop-incomplete"),
    (CLEAN + "1,-,1\n", "line 6, column 'b'.*--drop-incomplete"),
    (CLEAN + "1,2,\n", "line 6, column 'label'.*--drop-incomplete"),
    ("?,?,1\n" + BODY, "line 1, column 1.*missing"),
    ("1.5x,2,1\n" + BODY, "line 1, column 1: '1.5x' is not a number.*--header"),
    ("1x,R\n2,M\n3,R\n", "line 1, column 1: '1x' is not a number"),
    ("0,-,0\n1,,1\n", "line 1, column 2: '-' is not a number"),
    (CLEAN + "1_0,2,1\n", "'1_0' is not a number"),
    (CLEAN + "10²,2,1\n", "is not a number"),
    (CLEAN + "1,-inf,1\n", "line 6, column 'b'.*infinite"),
    (CLEAN + "1,1e61,1\n", "line 6, column 'b'.*limit"),
    (CLEAN + "1,2,3\n", "3 values.*line 6.*--positive"),
    (CLEAN + CLEAN, "line 6, column 'a'"),
    (labelled(1, "O"), "one kind"),
    (labelled(2**53 + 1, 2**53), "too large to be exact"),
    (CLEAN.replace("0.125", '"0.125'), "line 3: a quote is not closed"),
    (EUROPEAN + "1.5;2;1\n", "line 6, column 'a'.*--decimal point"),
    ("a;label\n1.234;1\n950;0\n", "line 2.*1.234 or 1234.*--decimal"),
    ('a,label\n"1,234",1\n950,0\n', "line 2.*--decimal"),
    ("a,b,c\n0,1.5,2\n1,2.5,3\n0,3.5,4\n", "--label.*Two values are in column 'a'"),
    ("class,b,target\n0,1,1\n1,2,0\n", "'class', 'target'.*--label"),
    ("x,y,side\n0,0,a\n1,1,b\n", "'y', 'side'.*--label"),
    ("-1,2.5,0\n1,3.5,1\n1,4.5,0\n", "columns 1, 3.*--label"),
    ("1,2,3\n0.5,1,3\n2,4,1\n", "line 1.*--header or --no-header"),
    ("400,410,kind\n" + labelled("R", "M").partition("\n")[2], "--header or --no-header"),
    ("a,job,label\n1,cook,1\n2,clerk,0\n", "'job'.*--one-hot.*--drop"),
    ('{"X": [[1, 2]]}', "JSON"),
    (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "text"),
    (CLEAN.encode("utf-16")[:-1], "cut short"),
]


@pytest.mark.parametrize(("content", "cause"), REFUSED)
def test_refusals_name_the_file_and_the_cause(read, content, cause):
    with pytest.raises(InputError, match=f"data.csv: .*{cause}"):
        read(content)


@pytest.mark.parametrize(
    ("content", "options", "X", "y"),
    [
        ("a,label\n3,1\n", {}, [[3]], [1]),
        ("5,6,y\n7,8,n\n9,9,n\n", {}, [[5, 6], [7, 8], [9, 9]], [1, -1, -1]),
        ("a,y\n5,y\n7,n\n", {}, [[5], [7]], [1, -1]),
        ("3,0\n", {"label": 2}, [[3]], [-1]),
        ("1,-1\n2,-1\n3,1\n", {}, [[1], [2], [3]], [-1, -1, 1]),
        ("a;label\n1.234;1\n950;0\n", {"decimal": "comma"}, [[1234], [950]], [1, -1]),
        ("a;label\n1.234;1\n950;0\n", {"decimal": "point"}, [[1.234], [950]], [1, -1]),
        ("1.234,1\n950,0\n", {}, [[1.234], [950]], [1, -1]),
        ("1,2,3\n5,6,1\n", {"header": False}, [[1, 2], [5, 6]], [1, -1]),
        ("40,41,0\n5,6,1\n7,8,0\n", {"header": True}, [[5, 6], [7, 8]], [1, -1]),
        ("7,M,1.5\n8,B,2.5\n", {"label": "2", "drop": "1"}, [[1.5], [2.5]], [1, -1]),
        ("a,b,c,d\n1,2,3,0\n4,5,6,1\n", {"drop": "A,3"}, [[2], [5]], [-1, 1]),
        ("2,1,y\n5,6,0\n7,8,1\n", {"drop": "name:1"}, [[5], [7]], [-1, 1]),
        ("2,1,y\n5,6,0\n7,8,1\n", {"drop": ["number:1"]}, [[6], [8]], [-1, 1]),
        ("id,a,y\n0,5,6\n1,7,8\n", {"label": "id"}, [[5, 6], [7, 8]], [-1, 1]),
        ("5,a\n6,b\n7,c\n8,b\n", {"positive": "B"}, [[5], [6], [7], [8]], [-1, 1, -1, 1]),
        ("5,1\n6,2\n", {"positive": "1.0"}, [[5], [6]], [1, -1]),
        ("a,y\n5,1\n?,1\n6,0\n7,NA\n", {"drop_incomplete": True}, [[5], [6]], [1, -1]),
        ("ok,y\nTrue,1\nFALSE,0\n", {}, [[1], [0]], [1, -1]),
        ("a,y\n9007199254740993,1\n0,0\n", {}, [[2.0**53], [0]], [1, -1]),
        ("id,a,y\n#1,5,0,\n#2,6,1,\n", {}, [[5], [6]], [-1, 1]),
        (
            "job,a,y\ncook,5,1\nClerk,6,0\nCOOK ,7,0\n",
            {"one_hot": True, "ignore_case": True},
            [[0, 1, 5], [1, 0, 6], [0, 1, 7]],
            [1, -1, -1],
        ),
        ("p,a\nq,b\np,b\n", {"one_hot": True}, [[1, 0], [0, 1], [1, 0]], [-1, 1, 1]),
    ],
)
def test_options_and_small_tables(read, content, options, X, y):
    problem = read(content, **options)
    assert (problem.X.tolist(), problem.y.tolist()) == (X, y)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"label": "lable"}, "did you mean 'label'"),
        ({"label": 0}, "count from 1 to 3"),
        ({"drop": 4}, "count from 1 to 3"),
        ({"label": 3, "drop": "label"}, "both"),
        ({"drop": ["a", "b"]}, "a label and a feature"),
        ({"positive": 7}, "not a class"),
        ({"label": 1.5}, "label"),
        ({"label": True}, "label"),
        ({"one_hot": "no"}, "one_hot"),
        ({"decimal": "dot"}, "decimal"),
        ({"drop": object()}, "bad option"),
        ({"lable": 1}, "did you mean 'label'"),
        ({"progress": 1}, "progress"),
    ],
)
def test_bad_options(read, options, cause):
    with pytest.raises(InputError, match=cause):
        read(CLEAN, **options)


@pytest.mark.parametrize("cells", ["1.5 2.5 abc", "5% 6% 5%", "$5 $6 $5", "1/2/24 3/2/24 1/2/24"])
def test_one_hot_does_not_swallow_numbers(read, cells):
    rows = "".join(f"{cell},{k % 2}\n" for k, cell in enumerate(cells.split()))
    with pytest.raises(InputError, match=r"column 'a'.*not a (plain )?number"):
        read("a,y\n" + rows, one_hot=True)


def test_a_name_that_is_also_a_number_is_not_guessed(read):
    with pytest.raises(InputError, match="name:1 or number:1"):
        read("2,1,y\n5,6,0\n7,8,1\n", drop=1)


def test_unnamed_row_numbers_are_left_out(read):
    problem = read("".join(f"{k + 1},{k / 2},{k % 2}\n" for k in range(10)))
    assert problem.X.tolist() == [[k / 2] for k in range(10)]


def test_the_summary_says_what_was_read(read):
    problem = read("Title\nid,a,kind\n1,5,M\n2,?,M\n\n3,6,B\n4,7,B\n", drop_incomplete=True, C=2)
    assert problem.summary == (
        "data.csv: 3 rows, 1 feature; label column 'kind'; +1 is 'M' (1), -1 is 'B' (2);"
        " left out column 'id'; left out 1 incomplete row; 1 line of title skipped"
    )
    assert (problem.name, problem.C, problem.labels) == ("data.csv", 2, ("B", "M"))
    assert problem.lines.tolist() == [3, 6, 7]


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(source, "HEAD", 512)
    monkeypatch.setattr(source, "BLOCK", 512)


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("wide", [1000, 2])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize(("delimiter", "mark"), [",.", ";,", "\t.", " ."])
def test_later_blocks_are_read_like_the_first(read, monkeypatch, delimiter, mark, encoding, wide):
    monkeypatch.setattr(delimited, "WIDE", wide)
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 2)) * 10.0 ** rng.integers(-30, 30, (400, 2))
    y, lines, text = rng.choice([-1, 1], 400), [], delimiter.join(["a", "b", "note", "y"]) + "\r\n"
    for row, label in zip(X.tolist(), y, strict=True):
        text += rng.choice(["", "\r\n", "# remark\n", delimiter * 3 + "\n"], p=[0.94] + [0.02] * 3)
        lines.append(text.count("\n") + 1)
        note = rng.choice(["é", '"a, b"', '"two\nlines"'], p=[0.9, 0.07, 0.03])
        cells = [repr(v).replace(".", mark) for v in row] + [note, "yes" if label > 0 else "No"]
        text += delimiter.join(cells) + "\r\n"
    problem = read(text.encode(encoding), drop="note")
    assert np.array_equal(problem.X, X)
    assert np.array_equal(problem.y, y)
    assert problem.lines.tolist() == lines


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("1;2", " has 2 cells"),
        ("1;;1", ".*missing"),
        ("1;x;1", ".*not a number"),
        ("1;inf;1", ".*infinite"),
        ("1;1.234;1", ".*--decimal"),
        ("1;1,234;1", ".*--decimal"),
    ],
)
def test_a_late_fault_is_found_at_its_line(read, row, cause):
    rows = "10;20;1\n30;40;0\n" * 200
    with pytest.raises(InputError, match=f"line 402{cause}"):
        read(f"a;b;y\n{rows}{row}\n{rows}")


@pytest.mark.usefixtures("small_blocks")
def test_a_late_decimal_comma_and_code_page(read):
    rows = "10;x;1\n30;x;0\n" * 200
    problem = read(f"a;b;y\n{rows}2,5;café;1\n{rows}".encode("cp1252"), one_hot=True)
    assert problem.X[400].tolist() == [2.5, 1, 0]
