"""Certificates, and a Valkey server that speaks TLS."""

import subprocess

from support.valkey import free_port


def make_certificate(folder, name, subject):
    """It is its own authority. Returns its path without .pem or .key."""
    request = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes "
        f"-subj /CN={name} -addext subjectAltName={subject} -keyout {name}.key -out {name}.pem"
    )
    subprocess.run(request.split(), cwd=folder, check=True, capture_output=True)
    return folder / name


def start_tls(start_valkey, certificate, clients="no"):
    port = free_port()
    server = start_valkey(
        tls_port=port,
        tls_cert_file=f"{certificate}.pem",
        tls_key_file=f"{certificate}.key",
        tls_ca_cert_file=f"{certificate}.pem",
        tls_auth_clients=clients,
    )
    return server, f"rediss://127.0.0.1:{port}"
