"""Loopback copies of FRED, the SEC, openFDA, ClinicalTrials.gov, the Federal Register and Binance.

    with PublicData(world.clock) as data:
        world.configure(model, sources=data.settings("fred"))
        data.fred.publish("UNRATE", date(2026, 1, 1), 4.4, on=date(2026, 2, 6))

Each copy reads the given clock, and shows nothing that is published later.
"""

import random
from collections import defaultdict
from contextlib import ExitStack
from datetime import UTC, date, datetime, timedelta

from tests.support.server import Response, Server

DAY = timedelta(days=1)


class Copy:
    """Set `trouble` to a function of the request: what it returns, if anything, is the reply."""

    def __init__(self, clock):
        self.clock, self.trouble, self.server = clock, None, Server(self._handle)
        self.url, self.requests = self.server.url, self.server.requests

    @property
    def today(self):
        return self.clock.now().date()

    def _handle(self, request):
        if self.trouble and (answer := self.trouble(request)) is not None:
            return answer
        found = self.route(request.path, {name: v[0] for name, v in request.query.items()})
        return Response("Not found", 404) if found is None else found


class FredCopy(Copy):
    def __init__(self, clock):
        super().__init__(clock)
        self.series = defaultdict(lambda: defaultdict(dict))  # id, period, day published: value

    def publish(self, series, period, value, on):
        self.series[series][str(period)][str(on)] = str(value)

    def route(self, path, query):
        series = query.get("id") or query.get("series_id")
        if series not in self.series:
            return None
        if path == "/fred/series/observations":
            return self._api(series, query)
        # FRED's own CSV ignores a vintage without saying so.
        vintage = query["vintage_date"] if "alfred" in path else str(self.today)
        column = f"{series}_{vintage.replace('-', '')}" if "alfred" in path else series
        rows = self._rows(series, vintage, query.get("cosd"), query.get("coed"), max)
        lines = (f"{row['date']},{row['value'].strip('.')}\n" for row in rows)
        return f"observation_date,{column}\n{''.join(lines)}"

    def _api(self, series, query):
        vintage = query.get("realtime_end", str(self.today))
        if query.get("api_key", "revoked").startswith("revoked"):
            message = "Bad Request.  The value for variable api_key is not registered."
            return Response({"error_code": 400, "error_message": message}, 400)
        if str(self.today) < vintage < "9999":
            return Response({"error_code": 400, "error_message": "Bad Request."}, 400)
        window = query.get("observation_start"), query.get("observation_end")
        pick = min if query.get("output_type") == "4" else max
        return {"observations": self._rows(series, min(vintage, str(self.today)), *window, pick)}

    def _rows(self, series, vintage, first, last, pick):
        return [
            {"date": period, "value": versions[pick(days)], "realtime_start": pick(days)}
            for period, versions in sorted(self.series[series].items())
            if (first or "0") <= period <= (last or "9")
            if (days := [day for day in versions if day <= vintage])
        ]


class SecCopy(Copy):
    def __init__(self, clock):
        super().__init__(clock)
        self.companies = {}  # ticker: company facts

    def file(self, ticker, start, end, revenue, income, eps, on, revenue_tag="Revenues"):
        blank = {"cik": 100 + len(self.companies), "entityName": f"{ticker.title()} Inc."}
        facts = self.companies.setdefault(ticker, {**blank, "facts": {"us-gaap": {}}})["facts"]
        filing = {"start": str(start), "end": str(end), "filed": str(on), "form": "10-Q"}
        for tag, unit, value in (
            (revenue_tag, "USD", revenue),
            ("NetIncomeLoss", "USD", income),
            ("EarningsPerShareDiluted", "USD/shares", eps),
        ):
            rows = facts["us-gaap"].setdefault(tag, {"units": {unit: []}})["units"][unit]
            rows.append({**filing, "accn": f"0000-{on}", "val": value})

    def route(self, path, query):
        if path == "/files/company_tickers.json":
            listed = enumerate(self.companies.items())
            return {n: {"cik_str": x["cik"], "ticker": ticker} for n, (ticker, x) in listed}
        for company in self.companies.values():
            if path == f"/api/xbrl/companyfacts/CIK{company['cik']:010}.json":
                concepts = company["facts"]["us-gaap"].items()
                return company | {"facts": {"us-gaap": {t: self._filed(c) for t, c in concepts}}}
        return None

    def _filed(self, concept):
        today, units = str(self.today), concept["units"].items()
        return {"units": {u: [x for x in rows if x["filed"] <= today] for u, rows in units}}


class OpenFdaCopy(Copy):
    def __init__(self, clock):
        super().__init__(clock)
        self.drugs, self.lag = defaultdict(list), 2 * DAY

    def approve(self, drug, on, category="EFFICACY", status="AP"):
        submissions = self.drugs[drug.upper()]
        submissions.append(
            {
                "submission_type": "SUPPL" if submissions else "ORIG",
                "submission_number": str(len(submissions) + 1),
                "submission_status": status,
                "submission_status_date": f"{on:%Y%m%d}",
                "submission_class_code": category,
            }
        )

    def route(self, path, query):
        updated = self.today - self.lag
        results = [
            {
                "application_number": f"BLA{number:06}",
                "products": [{"brand_name": name}],
                "submissions": [
                    x for x in submissions if x["submission_status_date"] <= f"{updated:%Y%m%d}"
                ],
            }
            for number, (name, submissions) in enumerate(self.drugs.items(), 1)
            if name in query.get("search", name)
        ]
        if not results:
            return Response({"error": {"code": "NOT_FOUND", "message": "No matches found!"}}, 404)
        meta = {"last_updated": str(updated), "results": {"total": len(results)}}
        return {"meta": meta, "results": results}


class TrialsCopy(Copy):
    page = 50

    def __init__(self, clock):
        super().__init__(clock)
        self.finished, self.posted = {}, {}

    def add(self, finished, posted=None):
        number = f"NCT{len(self.finished) + 1:08}"
        self.finished[number], self.posted[number] = finished, posted or date.max

    def _handle(self, request):
        # The real one knows httpx by its TLS handshake. Here, this header of httpx's stands for it.
        if request.headers.get("connection") == "keep-alive":
            return Response("<html><h1>403 Forbidden</h1></html>", 403)
        return super()._handle(request)

    def route(self, path, query):
        if path != "/api/v2/studies":
            number = path.removeprefix("/api/v2/studies/")
            return self._study(number) if number in self.finished else None
        start = int(query.get("pageToken", 0))
        end = start + self.page
        more = {"nextPageToken": str(end)} if end < len(self.finished) else {}
        return {"studies": [self._study(x) for x in list(self.finished)[start:end]], **more}

    def _study(self, number):
        posted = self.posted[number] <= self.today
        status = {
            "overallStatus": "COMPLETED",
            "primaryCompletionDateStruct": {"date": str(self.finished[number]), "type": "ACTUAL"},
        }
        if posted:
            status["resultsFirstPostDateStruct"] = {"date": str(self.posted[number])}
        modules = {
            "identificationModule": {"nctId": number, "briefTitle": "A Study of Zumab"},
            "sponsorCollaboratorsModule": {"leadSponsor": {"name": "Acme Pharma"}},
            "statusModule": status,
        }
        return {"protocolSection": modules, "hasResults": posted}


class RegisterCopy(Copy):
    page = 50

    def __init__(self, clock):
        super().__init__(clock)
        self.documents = []

    def publish(self, rin, kind, on):
        number = f"{on.year}-{len(self.documents) + 1:05}"
        self.documents.append(
            {
                "document_number": number,
                "title": f"Standards for Widgets ({rin})",
                "type": kind,
                "publication_date": str(on),
                "html_url": f"https://register.example/{number}",
                "regulation_id_numbers": [rin],
            }
        )

    def route(self, path, query):
        rin = query.get("conditions[regulation_id_number]")
        found = [
            x
            for x in self.documents
            if x["publication_date"] <= str(self.today)
            if rin in (None, *x["regulation_id_numbers"])
        ]
        end = int(query["page"]) * self.page
        results = {"results": found[end - self.page : end]} if found else {}
        more = {"next_page_url": "https://register.example/next"} if end < len(found) else {}
        return {"count": len(found), **results, **more}


class BinanceCopy(Copy):
    """Daily candles. As on the real one, the day that is running has one too."""

    def __init__(self, clock):
        super().__init__(clock)
        self.closes = defaultdict(dict)  # coin, day: close

    def route(self, path, query):
        if path == "/api/v3/exchangeInfo":
            pair = {"status": "TRADING", "quoteAsset": "USDT", "isSpotTradingAllowed": True}
            listed = [{"symbol": f"{x}USDT", "baseAsset": x, "filters": []} for x in self.closes]
            return {"symbols": [each | pair for each in listed]}
        if path != "/api/v3/klines":
            return None
        closes = self.closes[query["symbol"].removesuffix("USDT")]
        candles = [
            [opened, *map(str, (close, close * 1.01, close * 0.99, close, 10))]
            for day, close in sorted(closes.items())
            for opened in [int(datetime(*day.timetuple()[:3], tzinfo=UTC).timestamp() * 1000)]
            if day <= self.today and opened >= int(query["startTime"])
        ]
        return candles[: int(query["limit"])]


class PublicData(ExitStack):
    """All the copies, by their names under [sources]. Each starts when it is first used."""

    kinds = (
        ("fred", FredCopy),
        ("sec", SecCopy),
        ("openfda", OpenFdaCopy),
        ("clinicaltrials", TrialsCopy),
        ("federal_register", RegisterCopy),
        ("crypto", BinanceCopy),
    )

    def __init__(self, clock):
        super().__init__()
        self.clock = clock

    def __getattr__(self, name):
        if name not in dict(self.kinds):
            raise AttributeError(name)
        copy = dict(self.kinds)[name](self.clock)
        self.enter_context(copy.server)
        setattr(self, name, copy)
        return copy

    def settings(self, *names, **more):
        """The [sources] table for these services."""
        own = {"sec": {"contact": "Test ops@test.example"}}
        return {x: {"url": getattr(self, x).url, **own.get(x, {}), **more} for x in names}


def wandering(last, count, step=0.02, seed=1):
    """A seeded random walk that ends on `last`."""
    dice, values = random.Random(seed), [last]
    while len(values) < count:
        values.append(values[-1] * (1 + dice.gauss(0, step)))
    return values[::-1]
