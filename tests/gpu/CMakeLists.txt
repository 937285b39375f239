nodegauge_tests(LABEL gpu TIMEOUT 600)
