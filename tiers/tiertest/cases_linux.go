package tiertest

import "github.com/rung/rung/api"

func linuxCases() []Case {
	cases := []Case{
		{Name: "linear algebra", Request: python("import numpy as np\nprint((np.ones((200, 200)) @ np.ones((200, 200)))[0, 0])"), Want: Want{Stdout: "200.0\n"}},
		{
			Name: "a pool of processes", Request: python("import multiprocessing as m\ndef neg(x): return -x\nwith m.Pool(2) as p: print(p.map(neg, [1, 2]))"),
			Want: Want{Stdout: "[-1, -2]\n"},
		},
		{
			Name: "a chart with a CJK title", Request: python("import matplotlib.pyplot as plt\nplt.bar([1, 2], [2, 1])\nplt.title('収益 利润 수익')\nplt.show()"),
			Want: Want{MIME: "image/png"},
		},
		{
			Name: "a table", Request: given(python("import pandas\npandas.read_csv('s.csv').groupby('a').mean()"), api.InputFile{Path: "s.csv", Content: "a,b\nx,1\nx,3\n"}),
			Want: Want{MIME: "text/html"},
		},
		{Name: "a background child holds nothing up", Request: bash("sleep 1000 &\necho on"), Want: Want{Stdout: "on\n"}},
		{
			Name: "a detached child at a timeout", Request: within(api.Limits{TimeoutMS: 1000}, bash("setsid sleep 1000 &\nsleep 1000")),
			Want: Want{Status: api.StatusTimeout},
		},
		{Name: "no stdin is an empty one", Request: bash("cat; echo done; exit 5"), Want: Want{Stdout: "done\n", ExitCode: 5}},
		{
			Name: "links and pipes aren't returned", Request: bash("ln -s /etc/hosts link; ln -s /etc dir; mkfifo fifo; echo y >plain"),
			Want: Want{Files: map[string]string{"plain": "y\n"}},
		},
	}
	for i := range cases {
		cases[i].Linux = true
	}
	return cases
}
