// Opens the comment dialog with `title`, `description` and the field label `prompt`. `required`
// disallows an empty comment. Resolves to the comment, or to null if the manager cancels.
export function promptForComment({ title, description, prompt, required }) {
	const dialog = document.getElementById("ask");
	const { comment } = dialog.querySelector("form").elements;
	dialog.querySelector("h2").textContent = dialog.querySelector(".primary").textContent = title;
	dialog.querySelector("p").textContent = description;
	dialog.querySelector("label span").textContent = prompt;
	Object.assign(comment, { required, value: "" });
	dialog.returnValue = "";
	dialog.showModal();
	return new Promise((resolve) => {
		const handleClose = () => resolve(dialog.returnValue === "yes" ? comment.value : null);
		dialog.addEventListener("close", handleClose, { once: true });
	});
}
