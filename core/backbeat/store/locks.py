"""The advisory locks, each held until its transaction ends.

Every change to a DAG's runs and tasks is made under that DAG's lock, except a claim, the renewal of a lease and the
queuing of a scheduled run. A transaction holds one DAG's lock, unless it first took POOLS, so no two can wait for each
other. What a lock guards must be read in a later statement: under READ COMMITTED, the statement that waits keeps its
older snapshot.
"""

from backbeat.store.database import Command

DAG = Command("SELECT pg_advisory_xact_lock(1, hashtext(:dag_id))")

POOLS = Command("SELECT pg_advisory_xact_lock(0, 1)")

# Held while parsed files are stored or unused versions removed. Whoever needs a DAG's lock too takes this one first.
CATALOG = Command("SELECT pg_advisory_xact_lock(0, 2)")
