nodegauge_tests(LABEL browser)
