// report.html starts here.

import { explorer } from "cellsift/run/explorer.js";

document.body.append(await explorer());
