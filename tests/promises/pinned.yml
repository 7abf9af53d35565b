# What release 7edd11b gives for the runs of pinned.py. Nothing here may change.
keys:
  a built-in variant: 843c1a13ac95f28b
  a manual template: 11d81a92735467c1
  a short file: 38c05029d7a2bff9
  a long file: 17bc416622cd790b
  an own variant: 4a65f2e435669cc6
  an own template: 386a27b80d93bdf8
  chat: 7c2c19b442d11926
  a served model: 4f1e8de9f765ba9d
  a full server: fb66a6ce070e505b
  a server's spare tokens: 9c2b707d3340ed67
tokens:
  authors:
    minimal: {none: b65771e263dc, gold: 542ef298b1c7, random: 4d92f3b9374b, random-authors: 4d92f3b9374b, shuffled: e4aed408381d,
      flipped: 05021e82feb2, true-distribution: 743399bade1f, permuted: 080a47b1f43a, ood: 9121a521b5c1, repeated-input: 8149f7e7a0fb,
      english-words: d2375d191d37, english-words-gold: e956c08760ae, constant-label: 4f08d5f1b6e6, labels-only: 76133116d603,
      no-labels: 8ac72e757e43, correct-0: '742480498734', correct-50: a1901f5f761e, correct-100: 542ef298b1c7}
    newlines: {none: 8eb865ce9f27, gold: 9827e196ab19, random: d87123d78f12, random-authors: d87123d78f12, shuffled: 5859410f1eab,
      flipped: 19de785e59a9, true-distribution: 706e3bb86007, permuted: e48f35886042, ood: 87ecb4fc8eea, repeated-input: 04a67ea0bd47,
      english-words: de378bf81cfd, english-words-gold: 9bb1fa4ea4bf, constant-label: a5e40409883b, labels-only: 2e5b12d049fb,
      no-labels: cdf3c6a69825, correct-0: b85c8ddc4dad, correct-50: 57e9e457ef06, correct-100: 9827e196ab19}
    manual: {none: c121a314c7d0, gold: 918a59632ca4, random: 1afa4a204942, random-authors: 1afa4a204942, shuffled: 223933c5dc14,
      flipped: 687e0c1879d0, true-distribution: 7ad2baaeb1c1, permuted: 2b7d66d5e9d9, ood: 147d76c567ac, repeated-input: 0706e48a5001,
      english-words: 9fb7e1b1d1a1, english-words-gold: c5c839104dc9, constant-label: 6cf90f9f81e8, labels-only: 20f773c1cac7,
      no-labels: 50c83681af22, correct-0: 6feec4f2892f, correct-50: fd90dcd4fc8d, correct-100: 918a59632ca4}
    chat: {none: fea968485cc5, gold: eaf9ffbbfe2e, random: b88059db104c, random-authors: b88059db104c, shuffled: 2f3533550585,
      flipped: 1c759ecca88c, true-distribution: 13deffd816fa, permuted: bc019e1b8dea, ood: e590c31a87a6, repeated-input: d91a3976c9ec,
      english-words: bd868343561b, english-words-gold: 22ece7e79a11, constant-label: 3fa3b4c3b95f, correct-0: 9d93d94a5ccd,
      correct-50: ccc62fb5bd2a, correct-100: eaf9ffbbfe2e}
    real minimal: {none: 378f7798f262, gold: 108cb4d70aa8, random: b31c5b3d7419, english-words: 3670d8c712e4}
    real manual: {none: e093331a3cbc, gold: 705c4ea93ad9, random: 34f10451c271, english-words: d77a3a3a2126}
  revised:
    minimal: {none: b65771e263dc, gold: 542ef298b1c7, random: e966e173dee4, random-authors: 4d92f3b9374b, shuffled: 1310cfbb6ab2,
      flipped: 05021e82feb2, true-distribution: 42287f791740, permuted: 080a47b1f43a, ood: ebddf99511dd, repeated-input: b68c9890ce17,
      english-words: cf6f0642b05a, english-words-gold: e2b9d0c981b9, constant-label: 4f08d5f1b6e6, labels-only: 2cedd2f261eb,
      no-labels: 8ac72e757e43, correct-0: c9dc7dfc6a1e, correct-50: 8b9943adf965, correct-100: 542ef298b1c7}
    newlines: {none: 8eb865ce9f27, gold: 9827e196ab19, random: a56a867e988d, random-authors: d87123d78f12, shuffled: ebd7aa7ad2ac,
      flipped: 19de785e59a9, true-distribution: 8505f9db52cc, permuted: e48f35886042, ood: eb0835d1b416, repeated-input: 03d29f9665d4,
      english-words: 2987064eadd8, english-words-gold: 3b25f81a7071, constant-label: a5e40409883b, labels-only: 25db289a03e5,
      no-labels: cdf3c6a69825, correct-0: c454af26d582, correct-50: 4f7a91db88c3, correct-100: 9827e196ab19}
    manual: {none: c121a314c7d0, gold: 918a59632ca4, random: b25df9d4794a, random-authors: 1afa4a204942, shuffled: c05f42f90712,
      flipped: 687e0c1879d0, true-distribution: 2416f4b8e83a, permuted: 2b7d66d5e9d9, ood: 47ba8d7a48d8, repeated-input: 0dfc2d30b6ae,
      english-words: 2775d3dc486c, english-words-gold: b6ce89b7cff8, constant-label: 6cf90f9f81e8, labels-only: ccada522de03,
      no-labels: 50c83681af22, correct-0: 31684cda527b, correct-50: 0ade5b67bd8d, correct-100: 918a59632ca4}
    chat: {none: fea968485cc5, gold: eaf9ffbbfe2e, random: 66dd535da9ea, random-authors: b88059db104c, shuffled: fb51df0f6419,
      flipped: 1c759ecca88c, true-distribution: 3c01d8f1c430, permuted: bc019e1b8dea, ood: 6e7637d3b074, repeated-input: 2cd104d57ca3,
      english-words: 9be435bbde4f, english-words-gold: 46af089e1513, constant-label: 3fa3b4c3b95f, correct-0: 65b9d461b017,
      correct-50: ea34b7357581, correct-100: eaf9ffbbfe2e}
    real minimal: {none: 09086646f516, gold: 43a6403d4c34, random: efb0f7d8f149, english-words: 5cc0ce4e6dba}
    real manual: {none: e093331a3cbc, gold: 705c4ea93ad9, random: d540abc70b80, english-words: a36c4d65e169}
