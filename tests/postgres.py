"""Databases on the server that $UNSTALE_TEST_POSTGRES names."""

import os
import secrets

import psycopg


def new_database():
    """The URL of a new, empty database."""
    server, name = os.environ["UNSTALE_TEST_POSTGRES"], f"test_{secrets.token_hex(6)}"
    with psycopg.connect(server, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    return f"{server.rpartition('/')[0]}/{name}"
