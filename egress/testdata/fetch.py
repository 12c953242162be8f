"""Fetches each URL with the token, verifying as strictly as Python 3.13 does."""

import os
import ssl
import sys
import urllib.request

context = ssl.create_default_context()
context.verify_flags |= ssl.VERIFY_X509_STRICT | ssl.VERIFY_X509_PARTIAL_CHAIN
for url in sys.argv[1:]:
    request = urllib.request.Request(url, headers={"Authorization": os.environ["TOKEN"]})
    try:
        with urllib.request.urlopen(request, context=context) as reply:
            print(reply.read().decode())
    except OSError as error:
        print(error)
