// Requests to `cellsift view`. The page's own address holds the token, and names the run.

import { pageData } from "cellsift/data/page.js";

const address = new URLSearchParams(location.search);
const token = address.get("token");

// Empty on the start screen.
export const runFolder = address.get("run") ?? pageData.run ?? "";

export const addressOfRun = (run) => `?${new URLSearchParams({ token, run })}`;

export const get = (path, query = {}) => answerTo(path, query, {});

export function post(path, body = {}) {
  const headers = { "Content-Type": "application/json" };
  return answerTo(path, {}, { method: "POST", headers, body: JSON.stringify(body) });
}

async function answerTo(path, query, options) {
  const parameters = new URLSearchParams({ token, run: runFolder, ...query });
  const response = await fetch(`${path}?${parameters}`, options).catch(() => {
    throw new Error(
      "The server does not answer. Start cellsift view again, and open the address that it prints.",
    );
  });
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  return answer;
}
