nodegauge_tests(TIMEOUT 400)
