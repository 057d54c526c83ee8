# SPDX-License-Identifier: GPL-2.0-or-later
"""The course: one module for each lab, which implements the interface in lab.py."""

from nqlab.base.errors import InputError
from nqlab.course.lab import Lab
from nqlab.course.lab1_one_read import OneRead
from nqlab.course.lab2_blocking import Blocking
from nqlab.course.lab3_namespaces import Namespaces
from nqlab.course.lab4_garbage import Garbage
from nqlab.course.lab5_controls import Controls
from nqlab.course.lab6_policy import WritePolicy
from nqlab.course.lab7_fitting import Fitting
from nqlab.course.lab8_command import AddCommand

LABS: tuple[Lab, ...] = (
    OneRead(),
    Blocking(),
    Namespaces(),
    Garbage(),
    Controls(),
    WritePolicy(),
    Fitting(),
    AddCommand(),
)


def find_lab(number: int) -> Lab:
    for lab in LABS:
        if lab.number == number:
            return lab
    raise InputError(f"there is no lab {number}; 'nqlab lab list' shows all {len(LABS)} labs")
