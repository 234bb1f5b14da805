// What Python put into the page.
export const pageData = JSON.parse(document.getElementById("data").textContent);
