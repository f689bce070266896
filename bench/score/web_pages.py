"""Scores the main text and the product fields of web pages, and prices as shops write them."""

import argparse
import gzip
import json
import math
from collections import Counter, defaultdict
from statistics import fmean
from typing import Any

from rig import DATA, NO_VECTORS, scratch, unstale

from .extraction import extract_all
from .measures import Case, Result, Row, harmonic, labelled, ratio, read, shingles

OUT_OF_STOCK = {"OutOfStock", "SoldOut", "Discontinued"}


def same_amount(got: Any, label: str) -> bool:
    return type(got) in (int, float) and math.isclose(got, float(label), rel_tol=1e-12)


def extracted(args: argparse.Namespace) -> list[tuple[Row, Row]]:
    """Each label with the binary's record for its page."""
    labels, arguments = labelled(args.set), []
    with scratch() as folder:
        for label in labels:
            file = folder / f"{label['id']}.html"
            file.write_bytes(gzip.decompress((DATA / args.set / "html" / f"{file.name}.gz").read_bytes()))
            arguments.append([str(file), *(["--url", label["url"]] if label["url"] else [])])
        return list(zip(labels, extract_all(arguments), strict=True))


def overlap(label: Row, got: Counter[Any], wanted: Counter[Any]) -> tuple[float, float, Case]:
    """Precision, recall, and the page as a case. Nothing wanted and nothing got is a perfect answer."""
    common = (got & wanted).total()
    precision, recall = (ratio(common, got.total()), ratio(common, wanted.total())) if got or wanted else (1.0, 1.0)
    note = (
        f"precision {precision:.2f}  recall {recall:.2f}  {label.get('type', 'article')}  {label['id']}  {label['url']}"
    )
    return precision, recall, (harmonic(precision, recall), note)


def articles(args: argparse.Namespace) -> Result:
    precisions, recalls, cases = [], [], []
    for label, record in extracted(args):
        got, wanted = shingles(record.get("text") or "", 4), shingles(label["text"], 4)
        precision, recall, case = overlap(label, got, wanted)
        precisions += [precision] if got else []
        recalls += [recall] if wanted else []
        cases.append(case)
    precision, recall = fmean(precisions or [0]), fmean(recalls)
    print(f"{len(cases)} pages, {len(cases) - len(precisions)} empty  precision {precision:.3f}  recall {recall:.3f}")
    return Result(harmonic(precision, recall), cases)


def pages(args: argparse.Namespace) -> Result:
    by_type, cases = defaultdict(list), []
    for label, record in extracted(args):
        got, wanted = shingles((record.get("text") or "").lower(), 1), shingles(label["text"].lower(), 1)
        precision, recall, case = overlap(label, got, wanted)
        by_type[label["type"]].append((case[0], precision, recall))
        cases.append(case)
    for kind, scores in sorted(by_type.items()):
        f1, precision, recall = map(fmean, zip(*scores, strict=True))
        print(f"{kind:14}{len(scores):4} pages  F1 {f1:.3f}  precision {precision:.3f}  recall {recall:.3f}")
    return Result(fmean(fmean(score[0] for score in scores) for scores in by_type.values()), cases)


def products(args: argparse.Namespace) -> Result:
    counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    cases = []
    for label, record in extracted(args):
        fields = record.get("fields") or {}
        stock = "OutOfStock" if fields.get("availability") in OUT_OF_STOCK else "InStock"
        errors = {}
        for name, got in {"price": fields.get("price"), "sku": fields.get("sku"), "availability": stock}.items():
            wanted = label.get(name, [])
            right = got is not None and any(same_amount(got, w) if name == "price" else str(got) == w for w in wanted)
            counts[name].update(right=int(right), given=int(got is not None), wanted=int(bool(wanted)))
            if not right and (wanted or got is not None):
                errors[name] = f"{name} {got!r}, not {' or '.join(wanted) or None}"
        # This score serves only to list wrong prices first.
        score = 1 - sum(0.6 if name == "price" else 0.2 for name in errors)
        cases.append((max(score, 0), f"{'; '.join(errors.values())}  {label['id']}  {label['url']}"))
    f1 = {}
    for name, count in counts.items():
        precision, recall = ratio(count["right"], count["given"]), ratio(count["right"], count["wanted"])
        f1[name] = harmonic(precision, recall)
        print(f"{name:14}{count['wanted']:4} pages  F1 {f1[name]:.3f}  precision {precision:.3f}  recall {recall:.3f}")
    return Result(f1["price"], cases)


def prices(_: argparse.Namespace) -> Result:
    labels = {f"https://shop.example/p/{n}": row for n, row in enumerate(read(DATA / "prices/prices.jsonl"))}
    with scratch() as folder:
        records = ({"url": url, "title": f"Item {n}", "price": labels[url]["text"]} for n, url in enumerate(labels))
        (folder / "records.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
        (folder / "unstale.toml").write_text(f'{NO_VECTORS}[[source]]\nname = "shop"\npath = "records.jsonl"\n')
        unstale(folder, "sync", statuses=(0, 3))
        ledger = {page["url"]: page for page in unstale(folder, "pages").lines()}
    cases = []
    for url, label in labels.items():
        got = (ledger.get(url, {}).get("fields") or {}).get("price")
        right = url in ledger and (got is None if label["amount"] is None else same_amount(got, label["amount"]))
        cases.append(
            (float(right), f"{label['text']!r} gave {repr(got) if url in ledger else 'no page'}, not {label['amount']}")
        )
    print(f"{sum(score for score, _ in cases):.0f} of {len(cases)} right")
    return Result(fmean(score for score, _ in cases), cases)
