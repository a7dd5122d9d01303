"""QuantLib prices a chain; lastword sees only the quotes, and must recover QuantLib's figures."""

import json
import subprocess

import pytest
import QuantLib as ql

TODAY, SPOT, RATE, YIELD = ql.Date(2, 6, 2025), 450.0, 0.05, 0.015
LEGS = [("put", "long_put", 1), ("put", "short_put", -1), ("call", "short_call", -1), ("call", "long_call", 1)]


def smile(strike):
    return 0.2 - 0.3 * (strike / SPOT - 1)


def option(right, strike, days, volatility):
    ql.Settings.instance().evaluationDate = TODAY
    days_in_year = ql.Actual365Fixed()
    process = ql.BlackScholesMertonProcess(
        ql.QuoteHandle(ql.SimpleQuote(SPOT)),
        ql.YieldTermStructureHandle(ql.FlatForward(TODAY, YIELD, days_in_year)),
        ql.YieldTermStructureHandle(ql.FlatForward(TODAY, RATE, days_in_year)),
        ql.BlackVolTermStructureHandle(ql.BlackConstantVol(TODAY, ql.NullCalendar(), volatility, days_in_year)),
    )
    payoff = ql.PlainVanillaPayoff(ql.Option.Put if right == "put" else ql.Option.Call, strike)
    priced = ql.VanillaOption(payoff, ql.EuropeanExercise(TODAY + days))
    priced.setPricingEngine(ql.AnalyticEuropeanEngine(process))
    return priced


@pytest.mark.parametrize("days", [11, 46, 137])
def test_prices_and_greeks_agree_with_quantlib(lastword, tmp_path, days):
    rows = ["type,expiry,strike,bid,ask"]
    for strike in range(350, 555, 5):
        for right in ["put", "call"]:
            price = option(right, strike, days, smile(strike)).NPV()
            rows.append(f"{right},{(TODAY + days).ISO()},{strike},{price:.4f},{price:.4f}")
    (tmp_path / "chain.csv").write_text("\n".join(rows))
    flags = f"--spot {SPOT} --as-of 2025-06-02 --min-dte 1 --max-dte 200 --volatility 0.17 --top 20 --json"
    output = subprocess.check_output([lastword, "condors", "scan", "--chain", tmp_path / "chain.csv", *flags.split()])
    candidates = json.loads(output)["candidates"]
    assert len(candidates) >= 2

    for candidate in candidates:
        legs = [(right, candidate[key], 100 * sign) for right, key, sign in LEGS]
        held = [(option(right, strike, days, smile(strike)), shares) for right, strike, shares in legs]
        expected = {
            "delta": sum(leg.delta() * shares for leg, shares in held),
            "gamma": sum(leg.gamma() * shares for leg, shares in held),
            "theta": sum(leg.thetaPerDay() * shares for leg, shares in held),
            "vega": sum(leg.vega() / 100 * shares for leg, shares in held),
        }
        assert candidate["greeks"] == pytest.approx(expected, rel=1e-3, abs=2e-3)
        assert candidate["short_put_delta"] == pytest.approx(held[1][0].delta(), abs=2e-5)
        assert candidate["short_call_delta"] == pytest.approx(held[2][0].delta(), abs=2e-5)

        value = sum(option(right, strike, days, 0.17).NPV() * shares for right, strike, shares in legs)
        assert candidate["expected_value"] == pytest.approx(100 * candidate["net_credit"] + value - 2.60, abs=0.03)

        low, high = (chance_below(price, days) for price in candidate["break_evens"])
        assert candidate["pop"] == pytest.approx(high - low, abs=0.002)


def chance_below(price, days):
    lower, upper = (option("put", strike, days, smile(strike)).NPV() for strike in [price - 0.01, price + 0.01])
    return (upper - lower) / 0.02 * (1 + RATE / 1e6) ** (1e6 * days / 365)
