"""What the tests share: real servers and services on a scratch home."""
