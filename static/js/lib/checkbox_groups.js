// Checkbox lists with a select-all checkbox per group, Shift+click range selection and a count of
// the checked items.

const CHECKBOX_SELECTOR = 'input[type="checkbox"][name="cases"]';
const getGroupCheckboxes = (checkbox) => [...checkbox.closest("section").querySelectorAll(CHECKBOX_SELECTOR)];

function updateSelectionState(form) {
	for (const groupCheckbox of form.querySelectorAll("[data-all]")) {
		const checkboxes = getGroupCheckboxes(groupCheckbox);
		const checkedCount = checkboxes.filter((checkbox) => checkbox.checked).length;
		groupCheckbox.checked = checkedCount > 0 && checkedCount === checkboxes.length;
		groupCheckbox.indeterminate = checkedCount > 0 && checkedCount < checkboxes.length;
	}
	form.querySelector("[data-count]").textContent =
		`(${form.querySelectorAll(`${CHECKBOX_SELECTOR}:checked`).length} ticked)`;
}

for (const form of document.querySelectorAll("[data-ticks]")) {
	const checkboxes = [...form.querySelectorAll(CHECKBOX_SELECTOR)];
	let previousIndex = -1;
	form.addEventListener("click", ({ target, shiftKey }) => {
		const clickedIndex = checkboxes.indexOf(target);
		let affectedCheckboxes = [];
		if (target.matches("[data-all]")) affectedCheckboxes = getGroupCheckboxes(target);
		else if (clickedIndex < 0) return;
		else if (shiftKey && previousIndex >= 0) {
			affectedCheckboxes = checkboxes.slice(
				Math.min(previousIndex, clickedIndex),
				Math.max(previousIndex, clickedIndex) + 1,
			);
		}
		for (const checkbox of affectedCheckboxes) checkbox.checked = target.checked;
		previousIndex = clickedIndex;
		updateSelectionState(form);
	});
	updateSelectionState(form);
}
