# A further host, which runs only workers and publishes no port. See docs/compose.md.
name: backbeat-workers

services:
  worker:
    extends:
      file: ../compose.yml
      service: worker
    # A worker waits for the servers by itself.
    depends_on: !reset {}
    environment:
      BACKBEAT_DATABASE_URL: postgresql://backbeat:${POSTGRES_PASSWORD}@${MAIN_ADDRESS:?set it to the main host's address on a private network}:5432/backbeat
      BACKBEAT_BROKER_URL: redis://:${REDIS_PASSWORD}@${MAIN_ADDRESS}:6379/0
