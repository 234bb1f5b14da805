from cellsift.cli import main

raise SystemExit(main())
