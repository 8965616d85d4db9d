"""Generate loans.csv, and the true probabilities in loans_truth.csv.

python make_loans.py OUTPUT_DIRECTORY [SEED]
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

LOAN_COUNT = 2000
PURPOSES = {"car": 0.3, "home": 0.5, "education": 0.0, "business": -0.6, "holiday": -0.4}


def compute_true_probability(loans: pd.DataFrame) -> pd.Series:
    payment_to_income = 12 * loans.amount / loans.months / loans.income
    log_odds = (
        1.0
        - 5 * payment_to_income
        + 1.2 * np.tanh(loans.years_employed / 5)
        - 0.7 * loans.late_payments
        - ((loans.age - 45) / 20) ** 2
        + loans.purpose.map(PURPOSES)
        + (loans.owns_home == "yes") * (0.3 + 2 * payment_to_income)
    )
    return 1 / (1 + np.exp(-log_odds))


def write_loans(output_directory: Path, seed: int = 0) -> None:
    # Unlike default_rng, RandomState promises the same numbers in every version of NumPy.
    rng = np.random.RandomState(seed)
    age = rng.randint(20, 71, LOAN_COUNT)
    loans = pd.DataFrame(
        {
            "loan_id": np.arange(1, LOAN_COUNT + 1),
            "age": age,
            "income": rng.lognormal(10.6, 0.45, LOAN_COUNT).round(-2).astype(int),
            "amount": rng.lognormal(9.3, 0.6, LOAN_COUNT).round(-2).astype(int),
            "months": rng.choice([12, 24, 36, 48, 60], LOAN_COUNT),
            "years_employed": np.minimum(rng.exponential(7, LOAN_COUNT), age - 18).astype(int),
            "late_payments": rng.poisson(0.6, LOAN_COUNT),
            "purpose": rng.choice(list(PURPOSES), LOAN_COUNT),
            "owns_home": rng.choice(["no", "yes"], LOAN_COUNT),
        }
    )
    truth = loans[["loan_id"]].assign(probability=compute_true_probability(loans))
    loans["repaid"] = np.where(rng.uniform(size=LOAN_COUNT) < truth.probability, "yes", "no")
    likelihood = np.where(loans.repaid == "yes", truth.probability, 1 - truth.probability)
    print(f"True probabilities: accuracy {np.mean(likelihood > 0.5):.1%}", end=", ")
    print(f"cross-entropy {-np.log(likelihood).mean():.3f}")
    output_directory.mkdir(parents=True, exist_ok=True)
    loans.to_csv(output_directory / "loans.csv", index=False, lineterminator="\n")
    truth.to_csv(
        output_directory / "loans_truth.csv", index=False, lineterminator="\n", float_format="%.6f"
    )


if __name__ == "__main__":
    write_loans(Path(sys.argv[1]), *map(int, sys.argv[2:]))
