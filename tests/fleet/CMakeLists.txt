nodegauge_tests()
