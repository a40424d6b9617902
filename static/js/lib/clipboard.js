// A button with data-copy="ID" copies the text of the element with that ID to the clipboard.
for (const button of document.querySelectorAll("[data-copy]")) {
	const source = document.getElementById(button.dataset.copy);
	button.hidden = !navigator.clipboard; // unavailable over plain HTTP
	button.addEventListener("click", async () => {
		await navigator.clipboard.writeText(source.textContent);
		button.textContent = button.dataset.done ?? "Copied";
	});
}
