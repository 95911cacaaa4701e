"""Logins, TLS, and which servers are accepted."""

import os
import socket
from urllib.parse import quote

import pytest
from support.documents import as_lines, assert_holds, documents
from support.tls import make_certificate, start_tls

SECRET = "hunter2/@:#?%"
# What docs/stores.md tells users to grant.
GRANTS = "~hexshift:* +@read +@write +@scripting +@connection +info +time +cluster|slots"


def init(hexshift, url, *flags, code=0, **variables):
    """Returns all that the command printed, which must hold no secret."""
    environment = {**os.environ, **variables}
    done = hexshift("init", "--store", url, "--resolution", 7, *flags, code=code, env=environment)
    assert "hunter2" not in done.stdout + done.stderr
    return done.stdout + done.stderr


def assert_works(hexshift, url, rings=3):
    init(hexshift, url)
    hexshift("state", "import", "-", "--store", url, input=as_lines(documents(rings)))
    assert_holds(hexshift.export(url), documents(rings))


def with_login(url, login):
    return url.replace("://", f"://{login}@")


def test_passwords(hexshift, start_valkey):
    url = start_valkey(requirepass=SECRET).url
    assert "HEXSHIFT_STORE_PASSWORD" in init(hexshift, url, code=2)
    assert "authentication failed" in init(hexshift, with_login(url, ":hunter2-wrong"), code=2)
    assert url in init(hexshift, with_login(url, f":{SECRET}"))
    init(hexshift, with_login(url, f"default:{quote(SECRET, safe='')}"))
    init(hexshift, url, HEXSHIFT_STORE_PASSWORD=SECRET)


def test_a_reply_that_quotes_the_password_is_not_shown(hexshift, valkey, start_valkey):
    without_auth = start_valkey(rename_command=("AUTH", "login"))
    init(hexshift, with_login(without_auth.url, ":hunter2"), code=2)
    assert "takes no password" in init(hexshift, with_login(valkey.url, ":hunter2"), code=2)


def test_a_user_with_the_documented_grants_on_every_node(hexshift, start_cluster):
    cluster = start_cluster(requirepass="admin")
    for node in cluster.nodes:
        node("ACL SETUSER", "app", "on", f">{SECRET}", *GRANTS.split())
        node("ACL SETUSER", "viewer", "on", f">{SECRET}", *GRANTS.split(), "-@write")
    assert_works(hexshift, with_login(cluster.url, f"app:{SECRET}"))
    assert cluster.nodes[1].client.info("commandstats")["cmdstat_waitaof"]["calls"] > 0
    variables = {"HEXSHIFT_STORE_USER": "viewer", "HEXSHIFT_STORE_PASSWORD": SECRET}
    assert GRANTS in init(hexshift, cluster.url, code=2, **variables)


def test_database_numbers(hexshift, valkey):
    init(hexshift, f"{valkey.url}/3")
    assert list(valkey.client.info("keyspace")) == ["db3"]
    assert "no database 99" in init(hexshift, f"{valkey.url}/99", code=2)


def test_ipv6(hexshift, start_valkey):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this machine has no IPv6 loopback")
    server = start_valkey(bind=("127.0.0.1", "::1"))
    assert_works(hexshift, f"redis://[::1]:{server.port}")


@pytest.mark.parametrize(
    ("settings", "cure"),
    [
        ({"appendonly": "no"}, "appendonly yes"),
        ({"appendfsync": "no"}, "appendfsync always"),
        ({"maxmemory_policy": "allkeys-lru"}, "noeviction"),
        ({"appendonly": "no", "rename_command": ("CONFIG", "hidden")}, "appendonly yes"),
        (
            {"maxmemory_policy": "volatile-lru", "rename_command": ("CONFIG", "hidden")},
            "noeviction",
        ),
    ],
)
def test_a_volatile_server_needs_the_flag(hexshift, start_valkey, settings, cure):
    server = start_valkey(**settings)
    message = init(hexshift, server.url, code=2)
    assert cure in message
    assert "--allow-volatile" in message
    assert server("DBSIZE") == 0
    init(hexshift, server.url, "--allow-volatile")


def test_one_volatile_node_is_named(hexshift, cluster):
    node = cluster.nodes[2]
    node("CONFIG SET", "maxmemory-policy", "allkeys-lru")
    try:
        assert f"node 127.0.0.1:{node.port}" in init(hexshift, cluster.url, code=2)
    finally:
        node("CONFIG SET", "maxmemory-policy", "noeviction")


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    """Each is its own authority."""
    folder = tmp_path_factory.mktemp("certificates")
    for name, subject in [("good", "IP:127.0.0.1"), ("other", "DNS:other.invalid")]:
        make_certificate(folder, name, subject)
    return folder


def test_tls_with_a_client_certificate(hexshift, start_valkey, certificates):
    good = certificates / "good"
    _, url = start_tls(start_valkey, good, clients="yes")
    assert_works(hexshift, f"{url}?cacert={good}.pem&cert={good}.pem&key={good}.key", rings=30)
    assert "TLS" in init(hexshift, f"{url}?cacert={good}.pem", code=1)


def test_tls_checks_the_authority_and_the_name(hexshift, start_valkey, certificates):
    other = certificates / "other"
    server, url = start_tls(start_valkey, other)
    assert "not trusted" in init(hexshift, url, code=1)
    assert "not for 127.0.0.1" in init(hexshift, f"{url}?cacert={other}.pem", code=1)
    assert server("DBSIZE") == 0


def test_tls_never_falls_back_to_plain_text(hexshift, start_valkey):
    server = start_valkey()
    url = f"rediss://:hunter2@127.0.0.1:{server.port}?timeout=500ms"
    assert "TLS" in init(hexshift, url, code=1)
    assert "cmdstat_auth" not in server.client.info("commandstats")


@pytest.mark.parametrize("login", [":hunter2", "me:hunter2", "hunter2", "me:a/b@'hunter2"])
@pytest.mark.parametrize(
    "before",
    [[], ["migrate"], ["migrate", "status"], ["state", "export"], ["init", "--resolution"]],
)
def test_a_misplaced_url_is_quoted_without_its_login(hexshift, before, login):
    said = hexshift(*before, f"valkey://{login}@127.0.0.1:1", code=2).stderr
    assert "valkey://127.0.0.1:1" in said and "hunter2" not in said
