# Added to compose.yml on the main host, it opens Postgres and Redis to workers on other hosts. See docs/compose.md.
# Their traffic is not encrypted, so MAIN_ADDRESS must be this host's address on a private network.
services:
  postgres:
    ports:
      - ${MAIN_ADDRESS:?set it to the main host's address on a private network}:5432:5432

  redis:
    ports:
      - ${MAIN_ADDRESS:?set it to the main host's address on a private network}:6379:6379
