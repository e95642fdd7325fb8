"""A throwaway authority, and what it issues, as PEM files."""

from types import SimpleNamespace

import trustme


def issue(folder, *names):
    folder.mkdir(exist_ok=True)
    authority = trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    leaf = authority.issue_cert("localhost", "127.0.0.1", *names)
    leaf.cert_chain_pems[0].write_to_path(folder / "cert.pem")
    leaf.private_key_pem.write_to_path(folder / "key.pem")
    return SimpleNamespace(**{name: folder / f"{name}.pem" for name in ("ca", "cert", "key")})
