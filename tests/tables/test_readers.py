import csv
import gzip
import io
import random

import openpyxl
import pyarrow
import pytest
from pyarrow import parquet
from samples import picture, read_lines, write_lines, write_table

from meme.support import limits
from meme.support.errors import MemeError
from meme.tables.writing import csv_text
from meme.tasks import DataOptions, load_dataset

ROWS = [
    ["id", "text", "label"],
    ["007", "NA", "Bad"],
    ["8", 'a; b, "c"\nd', "ok"],
    ["9", "café हिंदी", "Bad"],
    ["10", "=1", "ok"],
]


def as_csv(rows, **dialect):
    csv.writer(content := io.StringIO(), **dialect).writerows(rows)
    return content.getvalue()


def contents(path, **options):
    data = load_dataset(path, DataOptions(**options))
    return [
        [name, text, data.schema.labels[y]]
        for name, text, y in zip(data.ids, data.contexts, data.targets.y, strict=True)
    ]


@pytest.mark.parametrize(
    "content",
    [
        as_csv(ROWS).encode("utf-8-sig"),
        as_csv(ROWS, delimiter="\t").encode("utf-16"),
        as_csv(ROWS, lineterminator="\n").replace("\n", "\r\n").encode(),
        as_csv(ROWS, delimiter=";").encode(),
        ("sep=;\n" + as_csv(ROWS, delimiter=";")).encode(),
        as_csv([[" ID", "Text ", "LABEL"], *ROWS[1:]]).encode(),
        as_csv([["My labels, by text"], [], *ROWS[:2], ["", "", ""], [], *ROWS[2:], []]).encode(),
        *(as_csv([*ROWS[:3], ["9", ROWS[3][1], label], ROWS[4]]).encode() for label in (" BAD ", "Bad.", "Ｂａｄ")),
        as_csv([*ROWS[:3], ROWS[0], *ROWS[3:]]).encode(),
        as_csv([[*row, ""] for row in ROWS]).encode(),
    ],
)
def test_a_table_as_people_save_it_reads_like_the_clean_one(tmp_path, content):
    (tmp_path / "train.csv").write_bytes(content)
    assert contents(tmp_path) == ROWS[1:]


def test_every_format_gives_the_same_examples(tmp_path):
    records = [dict(zip(ROWS[0], row, strict=True)) for row in ROWS[1:]]
    write_lines(tmp_path / "a.jsonl", records)
    parquet.write_table(pyarrow.Table.from_pylist(records), tmp_path / "a.parquet")
    book = openpyxl.Workbook()
    book.active.append(["Notes on the next sheet"])
    sheet = book.create_sheet()
    for row in [["A title"], [], *ROWS]:
        sheet.append(row)
    sheet["B7"].data_type = "s"
    book.save(tmp_path / "a.xlsx")
    for name in ("a.jsonl", "a.parquet", "a.xlsx"):
        assert contents(tmp_path / name) == ROWS[1:]


@pytest.mark.parametrize("seed", range(15))
def test_random_text_survives_any_separator(tmp_path, seed):
    rng = random.Random(seed)
    texts = ["x" + "".join(rng.choices("ab ,;\t|\"\n'é\\", k=rng.randrange(30))) + "y" for _ in range(12)]
    rows = [[str(index), text, "ab"[index % 2]] for index, text in enumerate(texts)]
    write_table(tmp_path / "train.csv", [ROWS[0], *rows], rng.choice(",;\t|"))
    assert contents(tmp_path) == rows


@pytest.mark.parametrize(
    "texts",
    [
        ['"Nice" she said', "b", "c"],
        ['"opens', "is swallowed", 'closes"'],
        ["a", '"never closed', "c"],
        ['5" tall'] * 3,
    ],
)
def test_a_quote_in_a_plain_tsv_is_just_a_quote(tmp_path, texts):
    rows = [[str(index), text, "ab"[index % 2]] for index, text in enumerate(texts)]
    (tmp_path / "train.tsv").write_text("".join("\t".join(row) + "\r\n" for row in [ROWS[0], *rows]), newline="")
    assert contents(tmp_path) == rows


@pytest.mark.parametrize(
    ("above", "below"),
    [
        ([["", "(free text)", "0/1"]], []),
        ([["-", "", "-"]], [["Total", "", "4"]]),
        ([], [["", "Sum:", "4"], [], ["Source: our own coding"]]),
    ],
)
def test_units_totals_and_footnotes_are_no_data_and_are_named(tmp_path, capsys, above, below):
    write_table(tmp_path / "train.csv", [ROWS[0], *above, *ROWS[1:], *below])
    assert contents(tmp_path) == ROWS[1:]
    assert "unused   in train.csv: line" in capsys.readouterr().err


def test_a_header_of_unknown_words_is_found_below_a_title(tmp_path):
    rows = [["a few plain words", "text"], ["some more such words", "other"]]
    write_table(tmp_path / "a.csv", [["Coding, round 2"], ["Wording", "Kind"], *rows], ";")
    assert [row[1:] for row in contents(tmp_path, label_column="kind")] == rows


def test_another_encoding_is_read_when_it_is_named(meme, tmp_path):
    (path := tmp_path / "train.csv").write_bytes("id,text,label\n1,你好,好\n".encode("gbk"))
    assert "--encoding" in meme.fails("fetch-images", path)
    assert contents(path, encoding="gbk") == [["1", "你好", "好"]]
    assert "Unknown --encoding 'gbq'" in meme.fails("fetch-images", path, "--encoding", "gbq")


@pytest.mark.parametrize("name", ["a.csv.gz", "a.parquet", "a.xlsx"])
def test_a_table_that_unpacks_past_the_limit_is_refused(tmp_path, monkeypatch, name):
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 100_000)
    rows = [["text", "label"], *[["x" * 1000, "a"]] * 200]
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(as_csv(rows).encode()))
    parquet.write_table(pyarrow.table({"text": [row[0] for row in rows]}), tmp_path / "a.parquet")
    book = openpyxl.Workbook()
    for number, row in enumerate(rows):
        book.active.append([f"{row[0]}{number}"])
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(MemeError, match="unpacks past the limit"):
        load_dataset(tmp_path / name)


def test_a_megabyte_cell_is_read_whole(tmp_path):
    write_table(tmp_path / "train.csv", [*ROWS, ["11", "w\n" * 500_000 + "end", "ok"]])
    assert len(contents(tmp_path)[-1][1]) == 1_000_003


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("val.csv", b"id,text,label\n1,a,ok\n2,b,okk\n", "val.csv, line 3: unknown label 'okk'"),
        ("val.csv", b"id,text,label\n1,a,ok\n1,b,ok\n", "line 3: the id '1' repeats line 2"),
        ("val.csv", b"id,text,label\n1,a, b,ok\n", "line 2: 4 cells under 3 headings"),
        ("val.csv", b'id,text,label\n1,"a,ok\n2,b,ok\n', "line 2: .*Check the quotes"),
        ("val.csv", b"id,text,label\n1,caf\xe9,ok\n", "line 2: not UTF-8"),
        ("val.csv", b"id,text,Text,label\n1,a,b,ok\n", "two columns are called `text`"),
        ("val.csv", b"id,words,label\n1,a,ok\n", "--text-column"),
        ("val.csv", b"id,text,gold\n1,a,ok\n", "no column `label`.*gold"),
        ("train.csv", b"id,text,label\n", "train.csv is empty"),
        ("train.jsonl", b"{}", "several tables for the `train` split"),
        ("val.jsonl", b'{"text": "a", "label": "ok"}\n{"text": \n', "line 2: not valid JSON"),
        ("val.jsonl", b'{"text": {"a": 1}, "label": "ok"}\n', "line 1: `text` holds a dict"),
        ("val.xlsx", b"not a workbook", "not a readable xlsx"),
        ("val.xls", b"not a workbook", "not a readable xls"),
        ("val.csv.gz", b"not packed", "not a readable gzip"),
        ("val.json", b'[{"text": "a"},\n', "line 2: not valid JSON"),
        ("val.json", b"[" * 40 + b"]" * 40, "nested deeper"),
        ("val.tsv", b'id\ttext\tlabel\n1\t"a\tok\n2\tb\tok\n3\tc"\tok\n4\td\n', "line 4: a quote above"),
        ("val.parquet", b"not parquet", "not a readable Parquet"),
    ],
)
def test_bad_tables_are_refused_with_file_line_and_cause(meme, tmp_path, name, content, message):
    write_table(tmp_path / "data" / "train.csv", ROWS)
    (tmp_path / "data" / name).write_bytes(content)
    with pytest.raises(MemeError, match=message) as refusal:
        load_dataset(tmp_path / "data")
    assert str(refusal.value) in meme.fails("featurize", tmp_path / "data")


def test_columns_can_be_named(tmp_path):
    write_table(tmp_path / "a.csv", [["Post No", "Body", "Verdict"], *ROWS[1:]])
    assert contents(tmp_path / "a.csv", id_column="post no", text_column="Body", label_column="verdict") == ROWS[1:]


def test_roles_quirks(tmp_path):
    memes = [
        {"OCR": "", "image": "a.png", "hero": [], "villain": [], "victim": [], "other": []},
        {"OCR": "x", "image": "b.png", "hero": ["zed", ""], "villain": ["al"], "victim": ["zed"], "other": []},
    ]
    for domain in ("one", "two"):
        write_lines(tmp_path / domain / "annotations" / "train.jsonl", memes)
        write_lines(tmp_path / domain / "annotations" / "val.jsonl", memes)
    data = load_dataset(tmp_path).only(["train"])
    assert len(data.items) == 4 and len(set(data.ids)) == 8
    assert list(zip(data.queries, data.targets.y, strict=True))[:4] == [("", 0), ("al", 1), ("zed", 0), ("zed", 2)]
    assert data.task.fixed_answers(data)[:4].tolist() == [3, -1, -1, -1]
    assert len(load_dataset(tmp_path / "one").rows("train")) == 4


def test_memes_with_the_same_text_or_image_share_a_group(hub, roles, tmp_path):
    from meme.featurize import Corpus

    memes = read_lines(path := roles / "annotations" / "train.jsonl")
    memes[1]["OCR"] = memes[0]["OCR"].upper()
    write_lines(path, memes)
    (roles / "images" / "3.png").write_bytes((roles / "images" / "2.png").read_bytes())
    corpus = Corpus.open(roles)
    groups = [corpus.groups[corpus.data.item_of == item][0] for item in range(4)]
    assert groups[0] == groups[1] == groups[2] != groups[3]


def test_factify_1(tmp_path):
    header = ["Id", "claim_image", "claim", "claim_ocr", "document_image", "document", "document_ocr", "Category"]
    row = [
        7,
        "https://www.a.example/x.jpg?s=1",
        "Q &amp; A",
        "",
        "http://b.example/y",
        "one\ttwo\nthree",
        "o",
        "Refute",
    ]
    write_table(tmp_path / "train.csv", [header, row]), write_table(tmp_path / "val.csv", [header, row])
    picture(tmp_path / "images" / "claim" / "Refute" / "7.jpg", (0, 0, 0), 0)
    picture(tmp_path / "images_val" / "document" / "7.jpg", (0, 0, 0), 0)
    data = load_dataset(tmp_path)
    assert (data.ids, data.queries[0], data.contexts[0]) == (["7", "7"], "Q & A", "one\ttwo\nthree")
    assert data.images["claim_image"][0].path == str(tmp_path / "images/claim/Refute/7.jpg")
    assert data.images["document_image"][1].path == str(tmp_path / "images_val/document/7.jpg")
    assert data.task.categories(data)["claim_image_domain"] == ["a.example"] * 2
    assert data.viewed("text").targets.y.tolist() == [2, 2]


@pytest.mark.parametrize("index", ["", "Unnamed: 0"])
def test_factify_2_and_local_paths_are_no_feature(tmp_path, index):
    header = [index, "claim", "claim_image", "document", "document_image", "Category", "Claim OCR", "Document OCR"]
    write_table(
        tmp_path / "val.csv", [header, [3, "c, d", "Refute/1.jpg", "e", "https://b.example/y", "refute", "f", ""]], "\t"
    )
    picture(tmp_path / "images-val" / "document" / "Refute" / "3.jpg", (0, 0, 0), 0)
    data = load_dataset(tmp_path)
    assert (data.ids, data.targets.y.tolist(), data.texts["claim_ocr"]) == (["3"], [4], ["f"])
    assert data.images["document_image"][0].path.endswith("images-val/document/Refute/3.jpg")
    assert data.task.categories(data) == {"claim_image_domain": [""], "document_image_domain": ["b.example"]}


def test_spreadsheet_output_holds_no_formula():
    assert (
        csv_text([["=A1", "+x", "@x", "-x", " =1", "-1", "1e-06", "a=b"]]) == "'=A1,'+x,'@x,'-x,' =1,-1,1e-06,a=b\r\n"
    )


def test_a_labels_table_that_meme_wrote_reads_back_without_its_apostrophes(tmp_path):
    rows = [["-a", "@you there", "+ok"], ["b", "'tis so", "no"]]
    text = csv_text([[*ROWS[0], "drawn", "pool"], *[[*row, "random", 9] for row in rows]])
    (tmp_path / "memes.labels.csv").write_text(text, newline="")
    assert contents(tmp_path) == rows
